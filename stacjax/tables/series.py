"""The rows that a forecaster is fitted to, filled and scaled by nothing but themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float

Rows = Float[np.ndarray, "rows columns"]
Ahead = Float[np.ndarray, "leads columns"]

_ROUNDING = 1e-13


@dataclass(frozen=True)
class TrainingSeries:
    """Each column at mean 0 and standard deviation 1. A constant one is 0, with a scale of 0."""

    values: Rows
    mean: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]

    @classmethod
    def of(cls, rows: Rows) -> "TrainingSeries":
        """Gaps are filled by straight lines, and at either end by the nearest value."""
        if (gappy := np.isnan(rows).any(0)).any():
            rows = rows.copy()
            lines = pd.DataFrame(rows[:, gappy]).interpolate(limit_direction="both")
            rows[:, gappy] = lines.fillna(0)
        size = np.abs(rows).max(0) + np.finfo(float).tiny  # So that squares cannot overflow.
        spread = (rows / size).std(0)
        varies = spread > _ROUNDING
        mean, scale = np.where(varies, rows.mean(0), rows[-1]), np.where(varies, spread * size, 0)
        return cls(np.divide(rows - mean, scale, np.zeros_like(rows), where=varies), mean, scale)

    def __len__(self) -> int:
        return len(self.values)

    def unscale(self, scaled: Ahead) -> Ahead:
        """In the table's own units."""
        return scaled * self.scale + self.mean

    @property
    def step_sizes(self) -> Float[np.ndarray, "changes columns"]:
        """The size of each change from one row to the next."""
        return np.abs(np.diff(self.values, axis=0))

    @cached_property
    def change_products(self) -> Float[np.ndarray, "changes changes"]:
        """The product of every two rows' changes, over all the columns."""
        changes = np.diff(self.values, axis=0)
        return changes @ changes.T


Forecaster = Callable[[TrainingSeries, int], Ahead]
"""Takes the series and a horizon, and gives that many scaled rows."""


def roll_out(step: Callable[[Rows], Ahead], window: Rows, horizon: int) -> Ahead:
    """`horizon` rows, from a `step` that gives the next few after a window of this length."""
    rows, lead = np.pad(window, ((0, horizon), (0, 0))), 0
    while lead < horizon:
        ahead = step(rows[lead : lead + len(window)])[: horizon - lead]
        rows[len(window) + lead :][: len(ahead)] = ahead
        lead += len(ahead)
    return rows[len(window) :]
