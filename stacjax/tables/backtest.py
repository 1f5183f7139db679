"""A rolling-origin backtest of every method, and their forecasts from the table's last row."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.config import TableConfig
from stacjax.tables.methods.ensemble import network_forecasts
from stacjax.tables.methods.forecasters import FORECASTERS
from stacjax.tables.methods.leaders import leaders_effect
from stacjax.tables.series import Ahead, Rows, TrainingSeries

NETWORK = "network"
METHODS = [*FORECASTERS, NETWORK]

_MOST_FOLDS = 8
_MOST_OVERSHOOT = 5
"""How far a forecast may leave its column's range, in multiples of that range."""


@dataclass(frozen=True)
class Fold:
    """Forecasts in the table's units, made from the rows before `origin` alone."""

    origin: int
    forecasts: Float[np.ndarray, "methods leads columns"]
    """In the order of `METHODS`."""
    leaders_effect: Ahead
    """What the leading columns would add."""

    def of(self, name: str) -> Ahead:
        return self.forecasts[METHODS.index(name)]

    def truth(self, rows: Rows) -> Ahead:
        """As much of what followed as `rows` holds; NaN in a column that had not yet begun."""
        begun = np.isfinite(rows[: self.origin]).sum(0) > 1
        return np.where(begun, rows[self.origin : self.origin + len(self.leaders_effect)], np.nan)


def backtest_origins(series: TrainingSeries, horizon: int) -> list[int]:
    """Spread over two horizons, but inside the last 30% of the rows.

    If next to nothing moved there, they reach back for something that did, up to half way.
    """
    rows, moved = len(series), series.step_sizes.mean(1)[::-1].cumsum()
    span = min(max(2 * horizon, 2 * _MOST_FOLDS), max(3, round(0.3 * rows)))
    if moved[span - 1] < (enough := 0.1 * moved[-1] * span / rows):
        span = min(rows // 2, span + int(np.searchsorted(moved, enough)))
    back = np.linspace(span, 0, _MOST_FOLDS, endpoint=False)
    return sorted({rows - int(np.ceil(count)) for count in back})


def forecast_folds(rows: Rows, horizon: int, config: TableConfig, seed: int) -> list[Fold]:
    """The backtest's folds in order of time, and last the fold that is trained on all the rows."""
    whole = TrainingSeries.of(rows)
    earlier = [TrainingSeries.of(rows[:origin]) for origin in backtest_origins(whole, horizon)]
    networks = network_forecasts(earlier + [whole] * config.ensemble, horizon, config, seed)
    backtest = [
        _fold(series, networks[member, : len(rows) - len(series)])
        for member, series in enumerate(earlier)
    ]
    return [*backtest, _fold(whole, networks[len(earlier) :].mean(0))]


def _fold(series: TrainingSeries, network: Ahead) -> Fold:
    """Runs the statistical forecasters as far as the network's scaled forecast reaches."""
    horizon = len(network)
    with np.errstate(over="ignore", invalid="ignore"):  # A ridge fed back can run away.
        scaled = np.stack([*(method(series, horizon) for method in FORECASTERS.values()), network])
    low, high = series.values.min(0), series.values.max(0)
    margin = _MOST_OVERSHOOT * (high - low)
    scaled = np.nan_to_num(scaled).clip(low - margin, high + margin)
    return Fold(len(series), series.unscale(scaled), leaders_effect(series, horizon) * series.scale)
