"""The batch and the learning rate that suit the devices, and whether a step can fit at all."""

import math
from dataclasses import dataclass
from functools import cached_property

from stacjax.errors import InputError
from stacjax.parallel import hosts
from stacjax.parallel.devices import Devices
from stacjax.parallel.memory import device_memory
from stacjax.parallel.platform import platform
from stacjax.stac.model import STAC
from stacjax.training.config import CPU_BATCH, CPU_LEARNING_RATE, TrainingConfig

# A low estimate: the window, the draft, the rollout, the loss's fields and their gradients.
_COPIES_IN_A_STEP = 8
# With windows of this many values together, a step's work outweighs its kernels' launches.
_BUSY_VALUES = 2**25
_MOST_ON_A_DEVICE, _MOST_IN_A_BATCH = 64, 512
_LEAST_STEPS_IN_AN_EPOCH = 24
_MOST_LEARNING_RATE = 0.01
# Adam moves every weight alike, so above the CPU's rate a wider layer may saturate at any batch.
_NARROW_INPUTS = 256


@dataclass(frozen=True)
class WindowCost:
    """What one training window asks of a device."""

    values: int
    memory: int
    """A high estimate of the bytes that its gradient needs."""
    inputs: int
    """Of the widest layer that it passes through."""

    @classmethod
    def of(cls, network: STAC, history: int, frame: tuple[int, ...]) -> "WindowCost":
        """For frames of this shape: rows, columns and channels."""
        config, values = network.config, (history + network.horizon) * math.prod(frame)
        patch, segment = network.layout(history, *frame[:2])
        tokens = math.ceil(frame[0] / patch) * math.ceil(frame[1] / patch)
        segments = math.ceil(history / segment) + math.ceil(network.horizon / segment)
        features = config.width * (48 + 8 * config.fourier_layers + 16 * config.solver_steps)
        stored = segments * tokens * (features + 3 * config.heads * tokens)
        inputs = max(2 * segment * frame[2] * patch**2, 3 * config.width)
        return cls(values, 4 * (3 * _COPIES_IN_A_STEP * values + stored), inputs)

    @cached_property
    def at_once(self) -> int:
        """The windows that keep an accelerator busy, within half of its memory."""
        fitting = min(hosts.gather(device_memory())) // (2 * self.memory)
        return _power_of_two(min(_BUSY_VALUES // self.values, fitting, _MOST_ON_A_DEVICE))


def settle(config: TrainingConfig, cost: WindowCost, windows: int, devices: int) -> TrainingConfig:
    """`config`, with a batch and a rate that suit the devices wherever it gives none.

    Accelerators each take the windows that keep them busy, unless that leaves an epoch of
    `windows` so few steps that it would learn less.
    """
    if not platform().grows_batch:
        return config.defaulting_to(CPU_BATCH, CPU_LEARNING_RATE)
    most = max(CPU_BATCH, _power_of_two(min(windows // _LEAST_STEPS_IN_AN_EPOCH, _MOST_IN_A_BATCH)))
    batch = config.batch or min(cost.at_once, most // devices) * devices or most
    rate = CPU_LEARNING_RATE * math.sqrt(max(1, batch / CPU_BATCH))
    highest = _MOST_LEARNING_RATE if cost.inputs <= _NARROW_INPUTS else CPU_LEARNING_RATE
    return config.defaulting_to(batch, round(min(rate, highest), 4))


def require_room(values: int, length: int, config: TrainingConfig) -> None:
    """Refuse a step that surely cannot fit, on windows of `length` frames of so many `values`."""
    devices = Devices.for_training(config.settled().batch)
    share = math.ceil((config.batch or 1) / len(devices))
    examples = min(share, config.micro_batch or (share if platform().takes_whole_share else 1))
    if platform().shares_host_memory:
        examples *= devices.local
    needed, room = 4 * _COPIES_IN_A_STEP * values * length * examples, device_memory()
    if needed > room:
        raise InputError(
            f"A training step on {examples} window(s) of {length} frames, with {values:,} values "
            f"in each, needs over {needed / 1e9:.0f} GB, and there are {room / 1e9:.0f} GB. Lower "
            "the grid with --data.coarsen-to or --data.region, or lower --horizon or "
            "--training.micro-batch."
        )


def _power_of_two(most: int) -> int:
    """The largest up to `most`, and at least 1."""
    return 1 << max(1, most).bit_length() - 1
