"""Training's settings. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass, replace
from typing import Literal

from stacjax.errors import require_at_least

CPU_BATCH, CPU_LEARNING_RATE = 4, 0.005


@dataclass(frozen=True)
class TrainingConfig:
    """The optimiser and its loop."""

    batch: int | None = None
    """Examples in one step, over all devices together. By default 4 on CPU, and on accelerators
    as many as keep them busy, within their memory and the number of training windows."""
    micro_batch: int | None = None
    """Most examples that a device takes at once; their gradients add up to the same step. Fewer
    need less memory. By default all on an accelerator, and on CPU what stays in its cache."""
    learning_rate: float | None = None
    """AdamW's peak rate. It warms up, then falls along a cosine to zero. By default 0.005, which
    on accelerators may grow with the batch, up to 0.01."""
    fan_in: int | None = None
    """If set, a matrix with more inputs than this learns at a rate that much lower. Adam moves
    every weight alike, so at a high rate a wide layer saturates at once."""
    weight_decay: float = 0.3
    """AdamW's weight decay."""
    clip_norm: float = 1.0
    """Largest norm of a gradient."""
    epochs: int | None = None
    """Passes over the training examples, where neither steps nor minutes is given. By default the
    count follows from the data's size and training stops when validation stalls."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Precision of the network's products; auto is bfloat16 on an accelerator that has it, and
    otherwise float32. float32 is never rounded to TF32 or bfloat16."""
    steps_per_dispatch: int | None = None
    """Optimiser steps in one call to the devices; by default up to 5 on CPU and 50 on an
    accelerator."""
    checkpoint_seconds: float = 60.0
    """Time between checkpoints."""

    def __post_init__(self) -> None:
        require_at_least(
            1,
            batch=self.batch,
            micro_batch=self.micro_batch,
            fan_in=self.fan_in,
            epochs=self.epochs,
            steps_per_dispatch=self.steps_per_dispatch,
        )
        require_at_least(
            0,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            checkpoint_seconds=self.checkpoint_seconds,
        )
        require_at_least(1e-9, clip_norm=self.clip_norm)

    def defaulting_to(self, batch: int | None, learning_rate: float | None) -> "TrainingConfig":
        """With this batch and this rate, where it has none of its own."""
        rate = learning_rate if self.learning_rate is None else self.learning_rate
        return replace(self, batch=self.batch or batch, learning_rate=rate)

    def settled(self) -> "SettledConfig":
        """With a CPU's batch and rate, where it has none of its own."""
        return SettledConfig(**vars(self.defaulting_to(CPU_BATCH, CPU_LEARNING_RATE)))


@dataclass(frozen=True)
class SettledConfig(TrainingConfig):
    """A `TrainingConfig` whose batch and rate are known."""

    batch: int = CPU_BATCH
    learning_rate: float = CPU_LEARNING_RATE
