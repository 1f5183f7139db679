"""Every setting of a run. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass, field

from stacjax.data.config import DataConfig
from stacjax.errors import InputError, require_at_least
from stacjax.stac.config import LossConfig, ModelConfig
from stacjax.training.config import TrainingConfig


@dataclass(frozen=True)
class Task:
    """What to forecast, and how long to train."""

    variables: tuple[str, ...] | None = None
    """Variables to forecast; by default every numeric one over time and both grid axes."""
    history: int = 5
    """Frames that a forecast starts from."""
    horizon: int = 10
    """Frames to forecast in training."""
    every: str | None = None
    """Average to this step first, such as 6h, 1D or 1MS."""
    split: tuple[float | str, ...] = (0.7, 0.1, 0.2)
    """Shares for training, validation and testing; or the two dates on which validation and
    testing start; or three lists of trajectory numbers, such as 0,1,2 3 4,5."""
    steps: int | None = None
    """Optimiser steps to take."""
    minutes: float | None = None
    """Time for the whole run, in place of steps."""
    seed: int = 0
    """Seed of the initial weights, the order of the data and Mixup."""

    def __post_init__(self) -> None:
        require_at_least(1, history=self.history, horizon=self.horizon, steps=self.steps)
        require_at_least(0, minutes=self.minutes, seed=self.seed)
        if self.seed >= 2**31 or self.minutes == float("inf"):
            raise InputError("The seed must be below 2**31, and minutes must be finite.")
        if self.steps is not None and self.minutes is not None:
            raise InputError("Both steps and minutes are given. Give only one of them.")


@dataclass(frozen=True)
class Config:
    """The settings of the network, its loss, its training and its data."""

    model: ModelConfig = field(default_factory=ModelConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    data: DataConfig = field(default_factory=DataConfig)
