"""Columns that lead others: what one column has just done, another may be about to do.

This is Box and Jenkins's prewhitened cross-correlation. Each column's own autoregression leaves
its innovations, which are close to white noise. One that predicts another column's, beyond
what chance allows among all the pairs and delays, is carried through that column's autoregression.
"""

import math

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from stacjax.tables.methods.burg import burg, extrapolate
from stacjax.tables.series import Ahead, Rows, TrainingSeries

_BLOCK = 1000
"""The most columns that are searched together, so that the time grows linearly."""

_MOST_ROWS, _MOST_DELAY, _MOST_LEADERS, _ORDER = 500, 32, 3, 6
_FALSE_ALARMS = 0.01


def leaders_effect(series: TrainingSeries, horizon: int) -> Ahead:
    """What the other columns add to a forecast that rests on each column's own past."""
    values = series.values[-_MOST_ROWS:]
    order = min(_ORDER, max(1, len(values) // 10))
    lags = burg(values, order, pooling=0.1, shrinkage=4)
    expected = np.einsum("tdo,od->td", sliding_window_view(values[:-1], order, 0), lags)
    innovations = values[order:] - expected
    innovations -= innovations.mean(0)
    groups = np.array_split(innovations, math.ceil(values.shape[1] / _BLOCK), 1)
    predicted = np.concatenate([_next_innovations(group) for group in groups], 1)[:horizon]
    effect = np.zeros((order + horizon, values.shape[1]))
    effect[order : order + len(predicted)] = predicted
    for lead in range(horizon):
        effect[order + lead] += extrapolate(lags, effect[: order + lead], 1)[0]
    return effect[order:]


def _next_innovations(innovations: Rows) -> Float[np.ndarray, "delays columns"]:
    """The next innovations, by forward selection among every other column at every delay."""
    delays, columns = min(_MOST_DELAY, max(1, len(innovations) // 4)), innovations.shape[1]
    rows = len(innovations) - delays
    padded = np.pad(innovations, ((0, delays), (0, 0))).astype(np.float32)
    # A candidate is one column, delayed. It runs on past the known rows for as long as its delay.
    candidates = sliding_window_view(padded[:-1], rows + delays, 0).reshape(-1, rows + delays)
    candidates = candidates / (np.linalg.norm(candidates[:, :rows], axis=1, keepdims=True) + 1e-9)
    residuals, predicted = padded[delays : delays + rows].T.copy(), np.zeros((columns, delays))
    threshold = 1 - (_FALSE_ALARMS / len(candidates)) ** (2 / max(rows - 2, 1))
    searching = np.arange(columns)
    for _ in range(_MOST_LEADERS):
        slopes = residuals[searching] @ candidates[:, :rows].T
        each = np.arange(len(searching))
        slopes.reshape(len(each), delays, columns)[each, :, searching] = 0
        best = np.abs(slopes).argmax(1)
        slope = slopes[each, best]
        found = slope**2 > threshold * np.sum(residuals[searching] ** 2, 1)
        searching, explained = searching[found], slope[found, None] * candidates[best[found]]
        residuals[searching] -= explained[:, :rows]
        predicted[searching] += explained[:, rows:]
    return predicted.T
