"""Prediction intervals from the backtests' errors, pooled over the columns."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.known import Ahead, Known

Errors = Float[np.ndarray, "backtests leads columns"]
"""NaN where a lead lies past the table's end, or on a gap."""

_MOST_CALM, _MOST_DISCORD = 10, 100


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
        discord: Float[np.ndarray, "backtests+1 leads columns"],
        origins: list[int],
        known: Known,
        level: float,
    ) -> "Intervals":
        """`discord` is the forecasters' disagreement in each backtest, then in the forecast."""
        pace = known.movement.mean(0) * known.scale
        unit = np.where(pace > 0, pace, np.nan)
        sizes, horizon = np.ma.masked_invalid(np.abs(errors) / unit), errors.shape[1]
        if not sizes.filled(0).any():  # With no error to learn from, a random walk's growth.
            return cls(np.sqrt(np.arange(1, horizon + 1))[:, None] * 2 * pace, 0, 0)
        growth = _growth(sizes)[:, None]
        discord = np.nan_to_num(discord / unit / growth)
        usual = discord[:-1][~np.ma.getmaskarray(sizes)].mean() + 1e-12
        expected = growth * (0.5 + np.minimum(discord / usual, _MOST_DISCORD)) ** 0.75
        sizes = sizes / expected[:-1]
        # A column's own few errors are half believed.
        own = sizes.mean((0, 1)).filled(sizes.mean())
        column = np.sqrt(own / own.mean() + 0.01)
        scores = (sizes / column).compressed()
        share = min(1, level / 100 * (1 + 1 / len(scores)))
        quantile = np.quantile(scores, share, method="higher") * _calm(known, origins, horizon)
        leads = int(np.count_nonzero(sizes.count((0, 2))))
        return cls(quantile * expected[-1] * column * pace, len(scores), leads)


def _growth(sizes: np.ma.MaskedArray) -> Float[np.ndarray, " leads"]:
    """A power of the lead, fitted to the mean errors. It never falls."""
    leads, counts = np.arange(1, sizes.shape[1] + 1), sizes.count((0, 2))
    if np.count_nonzero(counts) < 2:
        return np.sqrt(leads)
    means = sizes.mean((0, 2)).filled(0) + sizes.mean() / 100
    power = np.polyfit(np.log(leads), np.log(means), 1, w=np.sqrt(counts))[0]
    return leads ** np.clip(power, 0, 2)


def _calm(known: Known, origins: list[int], horizon: int) -> float:
    """How many times calmer the backtests' rows were than the whole table, if they were."""
    movement = known.movement.mean(1)
    tested = np.concatenate([movement[origin - 1 :][:horizon] for origin in origins]).mean()
    return float(np.clip(movement.mean() / (tested + 1e-12), 1, _MOST_CALM))
