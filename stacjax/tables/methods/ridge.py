"""A ridge regression from a column's latest changes to its next ones, pooled over the columns."""

import numpy as np
from jaxtyping import Float

from stacjax.tables.series import Ahead, TrainingSeries, roll_out

MOST_LAGS = 200

_FOLDS = 4
_PENALTIES = np.logspace(-10, 2, 25)


def ridge_map(
    series: TrainingSeries, window: int, leads: int, memory: float = np.inf, least: float = 0
) -> Float[np.ndarray, "leads window"]:
    """The matrix that takes a column's last `window` values to its next `leads`.

    An example's weight falls by a factor of e every `memory` rows into the past. The penalty is
    chosen on blocks of time, for the columns of one row are far from independent. It is at least
    `least` times the mean square of a change.
    """
    lags, span = window - 1, window - 1 + leads
    count = len(series.change_products) - span + 1
    weights = np.exp((np.arange(count) - count + 1) / memory)
    fold = (_FOLDS * (np.cumsum(weights) - weights / 2) / weights.sum()).astype(int)
    # Summing blocks of the products equals X^T X over every window of every column.
    moments = np.zeros((_FOLDS, span, span))
    for start in range(count):
        block = slice(start, start + span)
        moments[fold[start]] += weights[start] * series.change_products[block, block]
    totals = np.eye(span)
    totals[lags:, lags:] = np.tri(leads)
    moments = totals @ moments @ totals.T
    whole = moments.sum(0)
    penalties = _PENALTIES.clip(least) * (np.trace(whole[:lags, :lags]) / lags + 1e-30)
    errors = sum(_held_out_errors(whole - part, part, lags, penalties) for part in moments)
    penalty = penalties[-1 - np.argmin(np.flip(errors))]
    slopes = np.linalg.solve(whole[:lags, :lags] + penalty * np.eye(lags), whole[:lags, lags:])
    pick = np.eye(window)
    return pick[-1] + slopes.T @ np.diff(pick, axis=0)


def _held_out_errors(
    fitted: np.ndarray, held: np.ndarray, lags: int, penalties: np.ndarray
) -> Float[np.ndarray, " penalties"]:
    """The squared error on one set of moments of a fit to another, less a constant."""
    sizes, basis = np.linalg.eigh(fitted[:lags, :lags])
    slopes = basis @ ((basis.T @ fitted[:lags, lags:]) / (sizes + penalties[:, None])[..., None])
    return np.sum(slopes * (held[:lags, :lags] @ slopes - 2 * held[:lags, lags:]), (1, 2))


def ridge_forecast(
    series: TrainingSeries, horizon: int, window: float, leads: int = 1, memory: float = np.inf
) -> Ahead:
    """Forecast `leads` rows at a time, feeding them back."""
    window = int(np.clip(window, 2, MOST_LAGS))
    matrix = ridge_map(series, window, leads, memory)
    return roll_out(matrix.__matmul__, series.values[-window:], horizon)


def pooled_ridge(series: TrainingSeries, horizon: int) -> Ahead:
    """The ridge baseline: from a window straight to as many leads, or to the horizon."""
    window = ridge_window(len(series))
    return ridge_forecast(series, horizon, window, min(horizon, window))


def ridge_window(rows: int) -> int:
    """A third of the rows, which leaves a third to learn from beside the longest lead."""
    return int(np.clip(rows // 3, 2, MOST_LAGS))
