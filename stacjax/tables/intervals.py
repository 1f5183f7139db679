"""Prediction intervals from the backtest's errors, pooled over the columns."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.series import Ahead, TrainingSeries

Errors = Float[np.ndarray, "folds leads columns"]
"""NaN where a lead lies past the table's end, or on a gap."""

_MOST_CALMNESS, _MOST_DISAGREEMENT = 10, 100


@dataclass(frozen=True)
class Intervals:
    """A half-width is a quantile of the errors, times factors for the lead, for the column, and
    for how far the forecasters disagree there."""

    half_widths: Ahead
    errors: int
    """How many errors gave the quantile."""
    leads: int
    """How many leads they reach. The growth beyond is extrapolated."""

    @classmethod
    def of(
        cls,
        errors: Errors,
        disagreement: Float[np.ndarray, "folds+1 leads columns"],
        origins: list[int],
        series: TrainingSeries,
        level: float,
    ) -> "Intervals":
        """`disagreement` is that of the methods in each scored fold, then in the forecast."""
        step = series.step_sizes.mean(0) * series.scale
        unit = np.where(step > 0, step, np.nan)
        sizes, horizon = np.ma.masked_invalid(np.abs(errors) / unit), errors.shape[1]
        if not sizes.filled(0).any():  # With no error to learn from, a random walk's growth.
            return cls(np.sqrt(np.arange(1, horizon + 1))[:, None] * 2 * step, 0, 0)
        growth = _growth(sizes)[:, None]
        disagreement = np.nan_to_num(disagreement / unit / growth)
        usual = disagreement[:-1][~np.ma.getmaskarray(sizes)].mean() + 1e-12
        expected = growth * (0.5 + np.minimum(disagreement / usual, _MOST_DISAGREEMENT)) ** 0.75
        sizes = sizes / expected[:-1]
        # A column has few errors of its own, so the square root draws its factor towards 1.
        own = sizes.mean((0, 1)).filled(sizes.mean())
        column = np.sqrt(own / own.mean() + 0.01)
        scores = (sizes / column).compressed()
        share = min(1, level / 100 * (1 + 1 / len(scores)))
        quantile = np.quantile(scores, share, method="higher") * _calmness(series, origins, horizon)
        leads = int(np.count_nonzero(sizes.count((0, 2))))
        return cls(quantile * expected[-1] * column * step, len(scores), leads)


def _growth(sizes: np.ma.MaskedArray) -> Float[np.ndarray, " leads"]:
    """A power of the lead, fitted to the mean errors. It never falls."""
    leads, counts = np.arange(1, sizes.shape[1] + 1), sizes.count((0, 2))
    if np.count_nonzero(counts) < 2:
        return np.sqrt(leads)
    means = sizes.mean((0, 2)).filled(0) + sizes.mean() / 100
    power = np.polyfit(np.log(leads), np.log(means), 1, w=np.sqrt(counts))[0]
    return leads ** np.clip(power, 0, 2)


def _calmness(series: TrainingSeries, origins: list[int], horizon: int) -> float:
    """How many times calmer the backtest's rows were than the whole table, if they were."""
    step_sizes = series.step_sizes.mean(1)
    tested = np.concatenate([step_sizes[origin - 1 :][:horizon] for origin in origins]).mean()
    return float(np.clip(step_sizes.mean() / (tested + 1e-12), 1, _MOST_CALMNESS))
