"""Prediction intervals from the backtests' errors, pooled over the columns."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.known import Ahead, Known

Errors = Float[np.ndarray, "backtests leads columns"]
"""NaN where a lead lies past the table's end, or on a gap."""


@dataclass(frozen=True)
class Intervals:
    """A half-width is a quantile of the errors, times a lead's factor, times a column's."""

    half_widths: Ahead
    errors: int
    """How many errors gave the quantile."""
    leads: int
    """How many leads they reach. The growth beyond is extrapolated."""

    @classmethod
    def of(cls, errors: Errors, known: Known, level: float) -> "Intervals":
        pace = np.abs(np.diff(known.values, axis=0)).mean(0) * known.scale
        sizes = np.ma.masked_invalid(np.abs(errors) / np.where(pace > 0, pace, np.nan))
        leads = int(np.isfinite(errors).any((0, 2)).sum())
        if not sizes.filled(0).any():  # No error to learn from: take the changes' own size.
            return cls(np.sqrt(np.arange(1, errors.shape[1] + 1))[:, None] * 2 * pace, 0, 0)
        growth = _growth(sizes)[:, None]
        sizes = sizes / growth
        # A column's own few errors are half believed.
        own = sizes.mean((0, 1)).filled(sizes.mean())
        column = np.sqrt(own / own.mean() + 0.01)
        scores = (sizes / column).compressed()
        share = min(1, level / 100 * (1 + 1 / len(scores)))
        quantile = np.quantile(scores, share, method="higher")
        return cls(quantile * growth * column * pace, len(scores), leads)


def _growth(sizes: np.ma.MaskedArray) -> Float[np.ndarray, " leads"]:
    """A power of the lead, fitted to the mean errors. It never falls."""
    leads, counts = np.arange(1, sizes.shape[1] + 1), sizes.count((0, 2))
    if np.count_nonzero(counts) < 2:
        return np.sqrt(leads)
    means = sizes.mean((0, 2)).filled(0) + sizes.mean() / 100
    power = np.polyfit(np.log(leads), np.log(means), 1, w=np.sqrt(counts))[0]
    return leads ** np.clip(power, 0, 2)
