"""The statistical forecasters that compete with the network. Each suits another kind of table."""

import numpy as np

from stacjax.tables.methods.burg import burg, extrapolate
from stacjax.tables.methods.ridge import pooled_ridge, ridge_forecast
from stacjax.tables.methods.season import cycle
from stacjax.tables.series import Ahead, Forecaster, Rows, TrainingSeries

LAST_VALUE, RIDGE = "last value", "ridge"

_MOST_ORDER = 64


def last_value(series: TrainingSeries, horizon: int) -> Ahead:
    return np.repeat(series.values[-1:], horizon, 0)


def mean(series: TrainingSeries, horizon: int) -> Ahead:
    return np.zeros((horizon, series.values.shape[1]))


def long_ridge(series: TrainingSeries, horizon: int) -> Ahead:
    """One row at a time from half of all the rows: for cycles."""
    return ridge_forecast(series, horizon, len(series) / 2, memory=0.3 * len(series))


def recent_ridge(series: TrainingSeries, horizon: int) -> Ahead:
    """Fitted to the last few rows of all the columns: for smooth systems that change regime."""
    memory = max(1.5, len(series) / 40)
    return ridge_forecast(series, horizon, min(10, len(series) / 3), memory=memory)


def shared_levels(series: TrainingSeries, horizon: int) -> Ahead:
    """For columns that return to their means in the same way."""
    return _autoregression(series.values, horizon, share=1 / 2, pooled=True)


def own_levels(series: TrainingSeries, horizon: int) -> Ahead:
    """For columns that return to their means, each in its own way."""
    return _autoregression(series.values, horizon, share=1 / 3, pooled=False)


def own_changes(series: TrainingSeries, horizon: int) -> Ahead:
    """For columns that wander or trend, each in its own way."""
    changes = _autoregression(np.diff(series.values, axis=0), horizon, share=1 / 3, pooled=False)
    return series.values[-1] + changes.cumsum(0)


def season(series: TrainingSeries, horizon: int) -> Ahead:
    """The mean cycle, and the fading of the latest departure from it."""
    past, ahead = np.split(cycle(series, horizon), [len(series)])
    return ahead + _autoregression(series.values - past, horizon, share=1 / 10, pooled=True)


def _autoregression(values: Rows, horizon: int, share: float, pooled: bool) -> Ahead:
    """Of an order that is this share of the rows."""
    order = int(np.clip(share * len(values), 1, _MOST_ORDER))
    pooling, shrinkage = (1, 0.05) if pooled else (0.1, 2)
    lags = burg(values, order, pooling, shrinkage)
    return extrapolate(lags, values, horizon)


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
