"""Training's settings. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Literal

from stacjax.errors import require_at_least


@dataclass(frozen=True)
class TrainingConfig:
    """The optimiser and its loop."""

    batch: int = 4
    """Examples in one step, over all devices together."""
    micro_batch: int | None = None
    """Most examples that a device takes at once; their gradients add up to the same step. Fewer
    need less memory. By default all on an accelerator, and on CPU what stays in its cache."""
    learning_rate: float = 0.005
    """AdamW's peak rate. It warms up, then falls along a cosine to zero."""
    weight_decay: float = 0.3
    """AdamW's weight decay."""
    clip_norm: float = 1.0
    """Largest norm of a gradient."""
    epochs: int | None = None
    """Passes over the training examples, where neither steps nor minutes is given. By default the
    count follows from the data's size and training stops when validation stalls."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Precision of the network's products; auto is bfloat16 on an accelerator, float32 on CPU."""
    steps_per_dispatch: int | None = None
    """Optimiser steps in one call to the devices; by default 5 on CPU and 50 on an accelerator."""
    checkpoint_seconds: float = 60.0
    """Least time between checkpoints."""

    def __post_init__(self) -> None:
        require_at_least(
            1,
            batch=self.batch,
            micro_batch=self.micro_batch,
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
