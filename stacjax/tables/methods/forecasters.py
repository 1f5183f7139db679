"""The statistical forecasters that compete with the network. Each suits another kind of table."""

import numpy as np

from stacjax.tables.known import Ahead, Forecaster, Known, Rows
from stacjax.tables.methods.burg import burg, continued
from stacjax.tables.methods.ridge import pooled_ridge, ridge_forecast
from stacjax.tables.season import cycle

LAST_VALUE, RIDGE = "last value", "ridge"

_MOST_ORDER = 64


def last_value(known: Known, horizon: int) -> Ahead:
    return np.repeat(known.values[-1:], horizon, 0)


def mean(known: Known, horizon: int) -> Ahead:
    return np.zeros((horizon, known.values.shape[1]))


def long_ridge(known: Known, horizon: int) -> Ahead:
    """One row at a time from half of all the rows: for cycles."""
    return ridge_forecast(known, horizon, len(known) / 2, memory=0.3 * len(known))


def recent_ridge(known: Known, horizon: int) -> Ahead:
    """Fitted to the last few rows of all the columns: for smooth systems that change regime."""
    memory = max(1.5, len(known) / 40)
    return ridge_forecast(known, horizon, min(10, len(known) / 3), memory=memory)


def shared_levels(known: Known, horizon: int) -> Ahead:
    """For columns that return to their means in the same way."""
    return _autoregression(known.values, horizon, share=1 / 2, pooled=True)


def own_levels(known: Known, horizon: int) -> Ahead:
    """For columns that return to their means, each in its own way."""
    return _autoregression(known.values, horizon, share=1 / 3, pooled=False)


def own_changes(known: Known, horizon: int) -> Ahead:
    """For columns that wander or trend, each in its own way."""
    changes = _autoregression(np.diff(known.values, axis=0), horizon, share=1 / 3, pooled=False)
    return known.values[-1] + changes.cumsum(0)


def season(known: Known, horizon: int) -> Ahead:
    """The mean cycle, and the fading of the latest departure from it."""
    past, ahead = np.split(cycle(known, horizon), [len(known)])
    return ahead + _autoregression(known.values - past, horizon, share=1 / 10, pooled=True)


def _autoregression(values: Rows, horizon: int, share: float, pooled: bool) -> Ahead:
    """Of an order that is this share of the rows."""
    order = int(np.clip(share * len(values), 1, _MOST_ORDER))
    lags = burg(values, order, 1, caution=0.05) if pooled else burg(values, order, 0.1, caution=2)
    return continued(lags, values, horizon)


FORECASTERS: dict[str, Forecaster] = {
    LAST_VALUE: last_value,
    RIDGE: pooled_ridge,
    "long ridge": long_ridge,
    "recent ridge": recent_ridge,
    "mean": mean,
    "season": season,
    "shared levels": shared_levels,
    "own levels": own_levels,
    "own changes": own_changes,
}
