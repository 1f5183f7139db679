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


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, as the allocators that PyTorch recommends do.

    Otherwise every large tensor is mapped afresh, and page faults take up to two thirds of a step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


class Replayed:
    """A function of fixed tensors. It runs once, is then captured as a CUDA graph, and replays."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        self._function, self._calls = function, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self) -> Tensor:
        self._calls += 1
        if self._calls == 1:  # Compiling and tuning cannot be captured.
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._result = self._function()
            torch.cuda.synchronize()
            return self._result
        if self._calls == 2:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._function()
        self._graph.replay()
        return self._result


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
        if name != "torch-eager":
            self._loss, self._forecast = (
                torch.compile(f, fullgraph=True, dynamic=False) for f in (module, module.forecast)
            )
        self._groups = [list(module.model.parameters()), list(module.critic.parameters())]
        self._weights: list[Tensor] = list(module.parameters())
        self._average = [weight.detach().clone() for weight in self._weights]
        graphs, self._rate = name == "torch-cuda-graphs", torch.zeros((), device=self._device)
        self._optimiser = torch.optim.AdamW(
            self._weights,
            self._rate,
            betas=(0.9, 0.98),
            weight_decay=self._config.weight_decay,
            fused=True,
            capturable=graphs,
        )
        self._batches = torch.tensor(work.batches, device=self._device)
        self._mixup = torch.tensor(work.mixup, device=self._device)
        frames, self._clock = module.gather(self._batches[0], work.case.horizon)
        self._history = frames[:, : work.case.history].contiguous()
        self._examples, self._shares = self._batches[0].clone(), self._mixup[0].clone()
        self._update, self._predict = (
            Replayed(f) if graphs else f
            for f in (self._descend, lambda: self._forecast(self._history, self._clock))
        )

    def train(self) -> Callable[[], np.ndarray]:
        """One step for each batch."""
        return torch.stack([self._step(examples) for examples in self._batches]).cpu().numpy

    @torch.inference_mode()
    def forecast(self) -> Callable[[], np.ndarray]:
        """One forecast of the first batch for each step."""
        for _ in self._batches:
            frames = self._predict()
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
                self._forecast(self._history[:1], self._clock[:1])
        return counter.get_total_flops()

    def device_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self._device.type == "cuda" else None

    def _step(self, examples: Tensor) -> Tensor:
        step, config = self._steps, self._config
        self._steps += 1
        self._examples.copy_(examples)
        if step < len(self._mixup):
            self._shares.copy_(self._mixup[step])
        else:
            self._shares.uniform_()
        warmth = min((step + 1) / (0.03 * TOTAL_STEPS), 1)
        cosine = (1 + math.cos(math.pi * step / TOTAL_STEPS)) / 2
        self._rate.fill_(config.learning_rate * warmth * cosine)
        loss = self._update().clone()
        with torch.no_grad():
            torch._foreach_lerp_(self._average, self._weights, max(3 / (step + 3), 1e-3))
        return loss

    def _descend(self) -> Tensor:
        total, loss = self._loss(self._examples, self._shares)
        total.backward()
        for group in self._groups:
            torch.nn.utils.clip_grad_norm_(group, self._config.clip_norm, foreach=True)
        self._optimiser.step()
        self._optimiser.zero_grad()
        return loss
