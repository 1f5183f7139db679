"""How far to trust each forecaster, judged by its backtests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.known import Ahead, Known, Rows
from stacjax.tables.methods.forecasters import LAST_VALUE
from stacjax.tables.trials import NAMES, Trial

_TABLE_POWER, _COLUMN_POWER = 8, 2
_NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Blend:
    """A weighted mean of the forecasters, plus a share of what the leading columns add."""

    weights: Float[np.ndarray, "forecasters columns"]
    leading: Float[np.ndarray, " columns"]

    def __call__(self, trial: Trial) -> Ahead:
        return self.mean(trial) + self.leading * trial.leaders

    def mean(self, trial: Trial) -> Ahead:
        # As changes from the last value, so that a constant column stays exactly constant.
        last = trial.of(LAST_VALUE)
        return last + np.einsum("fd,fld->ld", self.weights, trial.forecasts - last)

    @classmethod
    def judged(cls, backtests: Sequence[Trial], rows: Rows) -> "Blend":
        """From the backtests' errors on `rows`, which must reach past each one's origin."""
        scale = Known.of(rows).scale
        unit = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        truths = [trial.truth(rows) for trial in backtests]
        errors = [
            np.nan_to_num((trial.forecasts[:, : len(truth)] - truth) * unit)
            for trial, truth in zip(backtests, truths, strict=True)
        ]
        ages = len(rows) - np.array([trial.origin for trial in backtests])
        recency = np.exp(-ages / ages.max())
        weights = _weights(errors, recency)
        sums = np.zeros((2, len(unit)))
        for trial, truth, error, count in zip(backtests, truths, errors, recency, strict=True):
            missed = -np.einsum("fd,fld->ld", weights, error)
            offered = trial.leaders[: len(missed)] * unit * np.isfinite(truth)
            # In units of its own error, so that one wild backtest does not speak for all.
            sums += (
                count
                * np.sum(np.stack([offered * missed, offered**2]), 1)
                / (np.mean(missed**2) + 1e-12)
            )
        return cls(weights, _share(*sums))


def _weights(errors: list[np.ndarray], recency: np.ndarray) -> np.ndarray:
    """Weights that fall as a power of the error, over the whole table and in the column itself.

    A backtest counts for more where it is long, and where the last value did badly: a night in
    which nothing moved says nothing about the day.
    """
    rmse = np.sqrt([np.mean(error**2, 1) for error in errors])
    unmoved = rmse[:, [NAMES.index(LAST_VALUE)]]
    leads = np.array([error.shape[1] for error in errors])
    counts = recency * np.sqrt(leads * unmoved.mean((1, 2))) + 1e-30
    rmse += _NEGLIGIBLE * (unmoved + unmoved.mean(2, keepdims=True) / 100) + 1e-12
    logs = _TABLE_POWER * np.log(rmse.mean(2, keepdims=True)) + _COLUMN_POWER * np.log(rmse)
    penalty = np.average(logs, 0, counts)
    weights = np.exp(penalty.min(0) - penalty)
    return weights / weights.sum(0)


def _share(gains: np.ndarray, sizes: np.ndarray) -> Float[np.ndarray, " columns"]:
    """Each column's least-squares slope, drawn towards the whole table's and kept from 0 to 1."""
    prior = 0.5 / max(int(np.count_nonzero(sizes)), 1)
    return ((gains + prior * gains.sum()) / (sizes + prior * sizes.sum() + 1e-30)).clip(0, 1)
