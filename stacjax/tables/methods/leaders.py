"""Columns that lead others: what one column has just done, another may be about to do.

This is Box and Jenkins's prewhitened cross-correlation. Each column's own autoregression leaves
its surprises, which are close to white noise. A surprise that foretells another column's, beyond
what chance allows among all the pairs and delays, is carried through that column's autoregression.
"""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from stacjax.tables.known import Ahead, Known, Rows
from stacjax.tables.methods.burg import burg, continued

NEIGHBOURHOOD = 1000
"""The most columns that are searched together, so that the time grows linearly."""

_MOST_ROWS, _MOST_DELAY, _MOST_LEADERS, _ORDER = 500, 32, 3, 6
_FALSE_ALARMS = 0.01


def leaders_effect(known: Known, horizon: int) -> Ahead:
    """What the other columns add to a forecast that rests on each column's own past."""
    values = known.values[-_MOST_ROWS:]
    order = min(_ORDER, max(1, len(values) // 10))
    lags = burg(values, order, pooling=0.1, caution=4)
    expected = np.einsum("tdo,od->td", sliding_window_view(values[:-1], order, 0), lags)
    surprises = values[order:] - expected
    surprises -= surprises.mean(0)
    groups = np.array_split(surprises, -(-values.shape[1] // NEIGHBOURHOOD), 1)
    foretold = np.concatenate([_foretold(group) for group in groups], 1)[:horizon]
    effect = np.zeros((order + horizon, values.shape[1]))
    effect[order : order + len(foretold)] = foretold
    for lead in range(horizon):
        effect[order + lead] += continued(lags, effect[: order + lead], 1)[0]
    return effect[order:]


def _foretold(surprises: Rows) -> Float[np.ndarray, "delays columns"]:
    """The next surprises, by forward selection among every other column at every delay."""
    delays, columns = min(_MOST_DELAY, max(1, len(surprises) // 4)), surprises.shape[1]
    rows = len(surprises) - delays
    padded = np.pad(surprises, ((0, delays), (0, 0))).astype(np.float32)
    # A candidate is one column, delayed. It runs on past the known rows for as long as its delay.
    candidates = sliding_window_view(padded[:-1], rows + delays, 0).reshape(-1, rows + delays)
    candidates = candidates / (np.linalg.norm(candidates[:, :rows], axis=1, keepdims=True) + 1e-9)
    left, foretold = padded[delays : delays + rows].T.copy(), np.zeros((columns, delays))
    chance = 1 - (_FALSE_ALARMS / len(candidates)) ** (2 / max(rows - 2, 1))
    searching = np.arange(columns)
    for _ in range(_MOST_LEADERS):
        slopes = left[searching] @ candidates[:, :rows].T
        each = np.arange(len(searching))
        slopes.reshape(len(each), delays, columns)[each, :, searching] = 0
        best = np.abs(slopes).argmax(1)
        slope = slopes[each, best]
        found = slope**2 > chance * np.sum(left[searching] ** 2, 1)
        searching, explained = searching[found], slope[found, None] * candidates[best[found]]
        left[searching] -= explained[:, :rows]
        foretold[searching] += explained[:, rows:]
    return foretold.T
