"""Autoregressions by Burg's method, which are stable at any order."""

import numpy as np
from jaxtyping import Float

from stacjax.tables.series import Ahead, Rows, roll_out

Lags = Float[np.ndarray, "order columns"]


def burg(values: Rows, order: int, pooling: float, shrinkage: float) -> Lags:
    """Each column's weights on its last `order` values, oldest first.

    With `pooling` 1 all the columns share them, and with 0 each has its own. A partial
    correlation is halved where its square is `shrinkage` over the number of rows behind it.
    """
    forward = backward = values
    filters = np.ones((1, values.shape[1]))
    for _ in range(order):
        forward, backward = forward[1:], backward[:-1]
        energies = _dot(forward, forward) + _dot(backward, backward)
        sums = np.stack([_dot(forward, backward), energies])
        product, energy = (1 - pooling) * sums + pooling * sums.mean(1, keepdims=True)
        reflection = -2 * product / (energy + 1e-30)
        reflection *= reflection**2 / (
            reflection**2 + shrinkage * (1 - reflection**2) / len(forward) + 1e-30
        )
        forward, backward = forward + reflection * backward, backward + reflection * forward
        filters = np.pad(filters, ((0, 1), (0, 0)))
        filters = filters + reflection * filters[::-1]
    return -filters[:0:-1]


def extrapolate(lags: Lags, values: Rows, horizon: int) -> Ahead:
    """The rows that an autoregression expects after `values`."""
    return roll_out(lambda window: _dot(lags, window)[None], values[-len(lags) :], horizon)


def _dot(a: Rows, b: Rows) -> Float[np.ndarray, " columns"]:
    return np.einsum("td,td->d", a, b)
