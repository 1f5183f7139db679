"""Every forecaster's forecast from the last row, and from earlier origins for the backtest."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.config import TableConfig
from stacjax.tables.known import Ahead, Known, Rows
from stacjax.tables.methods.ensemble import network_forecasts
from stacjax.tables.methods.forecasters import FORECASTERS
from stacjax.tables.methods.leaders import leaders_effect

NETWORK = "network"
NAMES = [*FORECASTERS, NETWORK]

_BACKTESTS = 8
_RUNAWAY = 5


@dataclass(frozen=True)
class Trial:
    """Forecasts in the table's units, made from the rows before `origin` alone."""

    origin: int
    forecasts: Float[np.ndarray, "forecasters leads columns"]
    """In the order of `NAMES`."""
    leaders: Ahead
    """What the leading columns would add."""

    def of(self, name: str) -> Ahead:
        return self.forecasts[NAMES.index(name)]

    def truth(self, rows: Rows) -> Ahead:
        """As much of what followed as `rows` holds; NaN in a column that had not yet begun."""
        begun = np.isfinite(rows[: self.origin]).sum(0) > 1
        return np.where(begun, rows[self.origin : self.origin + len(self.leaders)], np.nan)


def backtest_origins(known: Known, horizon: int) -> list[int]:
    """Spread over two horizons, but inside the last 30% of the rows.

    If next to nothing moved there, they reach back for something that did, up to half way.
    """
    rows, moved = len(known), known.movement.mean(1)[::-1].cumsum()
    span = min(max(2 * horizon, 2 * _BACKTESTS), max(3, round(0.3 * rows)))
    if moved[span - 1] < (enough := 0.1 * moved[-1] * span / rows):
        span = min(rows // 2, span + int(np.searchsorted(moved, enough)))
    back = np.linspace(span, 0, _BACKTESTS, endpoint=False)
    return sorted({rows - int(np.ceil(count)) for count in back})


def run_trials(rows: Rows, horizon: int, config: TableConfig, seed: int) -> list[Trial]:
    """The backtests in order of time, and last the forecast itself."""
    whole = Known.of(rows)
    knowns = [Known.of(rows[:origin]) for origin in backtest_origins(whole, horizon)]
    networks = network_forecasts(knowns + config.ensemble * [whole], horizon, config, seed)
    trials = [
        _trial(known, network[: len(rows) - len(known)])
        for known, network in zip(knowns, networks, strict=False)
    ]
    return [*trials, _trial(whole, networks[len(knowns) :].mean(0))]


def _trial(known: Known, network: Ahead) -> Trial:
    with np.errstate(over="ignore", invalid="ignore"):  # A ridge fed back can run away.
        scaled = np.stack([*(each(known, len(network)) for each in FORECASTERS.values()), network])
    low, high = known.values.min(0), known.values.max(0)
    reach = _RUNAWAY * (high - low)
    scaled = np.nan_to_num(scaled).clip(low - reach, high + reach)
    effect = leaders_effect(known, len(network)) * known.scale
    return Trial(len(known), known.restored(scaled), effect)
