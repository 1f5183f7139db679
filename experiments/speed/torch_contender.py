"""A training step and a forecast in PyTorch: eager, compiled, or compiled into CUDA graphs."""

import ctypes
import math
import platform
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.utils import flop_counter

from experiments.speed.cases import TOTAL_STEPS, Workload
from experiments.speed.torch_loss import Loss

MODES = {"torch-compile": "default", "torch-cuda-graphs": "reduce-overhead"}


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, as the allocators that PyTorch recommends do.

    Otherwise every large tensor is mapped afresh, and page faults take up to two thirds of a step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


class Contender:
    """The same schedule, clipping, AdamW and moving average as stacjax, in their fused forms."""

    def __init__(self, work: Workload, name: str) -> None:
        keep_freed_memory()
        self._device = torch.device("cuda" if work.platform == "gpu" else "cpu")
        if work.platform == "gpu":
            # As in stacjax: float32 is float32, and beside bfloat16 the embedding is in TF32.
            mixed = work.case.config.training.precision == "bfloat16"
            torch.set_float32_matmul_precision("high" if mixed else "highest")
            torch.backends.cudnn.allow_tf32 = False
            torch.backends.cudnn.benchmark = True
        self._work, self._config, self._steps = work, work.case.config.training.settled(), 0
        module = Loss(work).to(self._device)
        self._loss: Callable = module
        self._forecast: Callable = module.forecast
        if name in MODES:
            self._loss, self._forecast = (
                torch.compile(f, mode=MODES[name], fullgraph=True, dynamic=False)
                for f in (module, module.forecast)
            )
        self._groups = [list(module.model.parameters()), list(module.critic.parameters())]
        self._weights: list[Tensor] = list(module.parameters())
        self._average = [weight.detach().clone() for weight in self._weights]
        self._optimiser = torch.optim.AdamW(
            self._weights, betas=(0.9, 0.98), weight_decay=self._config.weight_decay, fused=True
        )
        self._batches = torch.tensor(work.batches, device=self._device)
        self._mixup = torch.tensor(work.mixup, device=self._device)
        frames, self._clock = module.gather(self._batches[0], work.case.horizon)
        self._known = frames[:, : work.case.history].contiguous()

    def train(self) -> Callable[[], np.ndarray]:
        """One step for each batch."""
        return torch.stack([self._step(examples) for examples in self._batches]).cpu().numpy

    @torch.inference_mode()
    def forecast(self) -> Callable[[], np.ndarray]:
        """One forecast of the first batch for each step."""
        for _ in self._batches:
            torch.compiler.cudagraph_mark_step_begin()
            frames = self._forecast(self._known, self._clock)
        torch.get_device_module(self._device).synchronize()
        return lambda: frames[..., 0].movedim(2, 3).cpu().numpy()

    def flops(self, task: str) -> float:
        """The arithmetic in a sample's products, convolutions and attention, by PyTorch's count."""
        attention = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
        on_cpu = {
            attention: lambda *shapes, **_: flop_counter.sdpa_flop_count(*shapes[:3]),
            backward: lambda *shapes, **_: flop_counter.sdpa_backward_flop_count(*shapes[:4]),
        }
        with flop_counter.FlopCounterMode(display=False, custom_mapping=on_cpu) as counter:
            if task == "train":
                self._loss(self._batches[0, :1], self._mixup[0, :1])[0].backward()
                self._optimiser.zero_grad()
            else:
                self._forecast(self._known[:1], self._clock[:1])
        return counter.get_total_flops()

    def device_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self._device.type == "cuda" else None

    def _step(self, examples: Tensor) -> Tensor:
        step, config = self._steps, self._config
        self._steps += 1
        mixup = self._mixup[step] if step < len(self._mixup) else torch.rand_like(self._mixup[0])
        torch.compiler.cudagraph_mark_step_begin()
        total, loss = self._loss(examples, mixup)
        total.backward()
        for group in self._groups:
            torch.nn.utils.clip_grad_norm_(group, config.clip_norm, foreach=True)
        warmth = min((step + 1) / (0.03 * TOTAL_STEPS), 1)
        cosine = (1 + math.cos(math.pi * step / TOTAL_STEPS)) / 2
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * warmth * cosine
        self._optimiser.step()
        self._optimiser.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(self._average, self._weights, max(3 / (step + 3), 1e-3))
        return loss.clone()
