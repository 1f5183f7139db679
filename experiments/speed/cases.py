"""The sizes at which speed is measured, and what every contender is given. Imports no framework."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from stacjax.presets import TABLE_3
from stacjax.runs.config import Config
from stacjax.training.config import TrainingConfig

TOTAL_STEPS = 10_000
"""The length of the run whose first steps are timed. Teacher forcing is on throughout them."""
CHECKED_STEPS = 2


@dataclass(frozen=True)
class Case:
    """A task's size and its settings. The patch and the segment are the defaults for that size."""

    grid: tuple[int, int]
    channels: int
    history: int
    horizon: int
    config: Config
    wrap: bool = False
    clock_terms: int = 1
    cpu_batch: int | None = None
    """A smaller batch, where PyTorch's modes would not fit side by side in 24 GB."""

    def with_model(self, **settings: Any) -> "Case":  # noqa: ANN401
        model = replace(self.config.model, **settings)
        return replace(self, config=replace(self.config, model=model))

    def with_training(self, **settings: Any) -> "Case":  # noqa: ANN401
        training = replace(self.config.training, **settings)
        return replace(self, config=replace(self.config, training=training))


def _table_3(column: str, patch: int | None = None) -> Config:
    """With one learning rate for all the weights, as the baseline has."""
    paper = TABLE_3[column]
    return Config(
        replace(paper.model, patch=patch), paper.loss, replace(paper.training, fan_in=None)
    )


_SMALL = Config(training=TrainingConfig(batch=4, learning_rate=0.005))

CaseName = Literal["small", "era5", "wind", "turbulence", "sevir", "flame", "kth", "video", "large"]
CASES = {
    "small": Case((25, 53), 1, 5, 10, _SMALL, clock_terms=5),
    "era5": Case((180, 360), 1, 5, 10, _table_3("era5", 16), wrap=True, clock_terms=5),
    "wind": Case((64, 64), 2, 8, 8, _table_3("era5"), clock_terms=13),
    "turbulence": Case((328, 308), 2, 10, 10, _table_3("turbulence")),
    "sevir": Case((384, 384), 1, 13, 12, _table_3("sevir")),
    "flame": Case((80, 480), 2, 10, 90, _table_3("flame")),
    "kth": Case((128, 128), 1, 10, 20, _table_3("kth")),
    "video": Case((128, 128), 3, 10, 10, _table_3("video")),
    "large": Case(
        (721, 1440), 1, 5, 10, _table_3("era5", 16), wrap=True, clock_terms=5, cpu_batch=2
    ),
}


@dataclass(frozen=True)
class Workload:
    """A case with its data and weights, as NumPy arrays."""

    case: Case
    platform: str
    device: str
    patch: int
    segment: int
    matrices: tuple[np.ndarray, ...]
    """The Fourier transforms of the token grid, unless it is so large that the FFT is faster."""
    data: dict[str, Any]
    """The fields of a `TrainingData`."""
    weights: dict[str, Any]
    batches: np.ndarray
    """The windows of each step in a dispatch."""
    mixup: np.ndarray
    """The shares of teacher forcing that stacjax draws in its first steps."""
