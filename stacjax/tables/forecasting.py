"""A table in, and its forecast out."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stacjax.errors import InputError, require_at_least
from stacjax.parallel import hosts
from stacjax.tables.blend import Blend
from stacjax.tables.config import Layout, TableConfig
from stacjax.tables.intervals import Errors, Intervals
from stacjax.tables.known import Ahead, Known
from stacjax.tables.methods.forecasters import LAST_VALUE, RIDGE
from stacjax.tables.read.reading import Source
from stacjax.tables.read.table import Places, Table, Targets, read_table
from stacjax.tables.summary import print_backtest, print_table
from stacjax.tables.trials import NAMES, NETWORK, Trial, run_trials

BLEND = "stacjax"
COMPARED = BLEND, NETWORK, RIDGE, LAST_VALUE


@dataclass(frozen=True)
class TableForecast:
    """A forecast, with the forecasters and backtests behind it."""

    table: Table
    trials: list[Trial]
    chosen: Places
    level: float | None

    @property
    def targets(self) -> pd.Index:
        return self.table.names[self.chosen]

    @property
    def horizon(self) -> int:
        return len(self.trials[-1].leaders)

    @property
    def frame(self) -> pd.DataFrame:
        """What `forecast_table` returns."""
        middle = self.of(BLEND)
        if self.intervals is None:
            return middle
        values, reach = middle.to_numpy(), self.intervals.half_widths[:, self.chosen]
        low = np.maximum(values - reach, self._floor[self.chosen])
        columns = np.stack([values, low, values + reach], -1).reshape(self.horizon, -1)
        return pd.DataFrame(columns, middle.index, _with_bounds(self.targets, self.level))

    def of(self, method: str) -> pd.DataFrame:
        """One forecaster's own forecast. The methods are "stacjax" and the rows of `weights`."""
        return self.table.labelled(self._ahead(method, len(self.trials) - 1), self.chosen)

    @property
    def weights(self) -> pd.DataFrame:
        """Each forecaster's share in each target's forecast."""
        return pd.DataFrame(self._blends[-1].weights[:, self.chosen], NAMES, self.targets)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """The targets' RMSE by lead, in units of each column's standard deviation."""
        scale = self._known.scale[self.chosen]
        unit = np.where(scale > 0, scale, np.nan)
        by_lead = {
            method: np.ma.masked_invalid(self._errors(method)[..., self.chosen] / unit) ** 2
            for method in COMPARED
        }
        rmse = {method: e.mean((0, 2)).filled(np.nan) ** 0.5 for method, e in by_lead.items()}
        return pd.DataFrame(rmse, pd.RangeIndex(1, self.horizon + 1, name="lead")).dropna()

    @cached_property
    def intervals(self) -> Intervals | None:
        if self.level is None:
            return None
        discord = np.zeros((len(self.trials) - 1, self.horizon, len(self.table.names)))
        for number, each in enumerate(discord, 1):
            apart = self.trials[number].forecasts - self._blends[number - 1].mean(
                self.trials[number]
            )
            each[: apart.shape[1]] = np.median(np.abs(apart), 0)
        origins = [trial.origin for trial in self.trials[1:-1]]
        return Intervals.of(self._errors(BLEND), discord, origins, self._known, self.level)

    @cached_property
    def _known(self) -> Known:
        return Known.of(self.table.values)

    @cached_property
    def _floor(self) -> np.ndarray:
        """A column that rests at zero and never goes below it, such as sunlight, stays so."""
        values = self.table.values
        return np.where(((values == 0).sum(0) > 1) & ~(values < 0).any(0), 0, -np.inf)

    @cached_property
    def _blends(self) -> list[Blend]:
        """One for each trial after the first, judged by what was known at its origin."""
        return [
            Blend.judged(self.trials[:count], self.table.values[: self.trials[count].origin])
            for count in range(1, len(self.trials))
        ]

    def _ahead(self, method: str, trial: int) -> Ahead:
        if method != BLEND:
            return self.trials[trial].of(method)
        return np.maximum(self._blends[trial - 1](self.trials[trial]), self._floor)

    def _errors(self, method: str) -> Errors:
        errors = np.full((len(self.trials) - 2, self.horizon, len(self.table.names)), np.nan)
        for number, error in enumerate(errors, 1):
            truth = self.trials[number].truth(self.table.values)
            error[: len(truth)] = self._ahead(method, number) - truth
        return errors


def fit_table(
    frame: Source,
    horizon: int = 19,
    targets: Targets = None,
    level: float | None = None,
    seed: int = 0,
    config: TableConfig | None = None,
    layout: Layout | None = None,
) -> TableForecast:
    """Like `forecast_table`, but also keep each forecaster's forecast, weight and backtest."""
    require_at_least(0, seed=seed)
    if level is not None and not 1 < level < 100:
        raise InputError(f"level is {level:g}, but it is a percentage below 100, such as 90.")
    with hosts.together():
        table = read_table(frame, layout)
    alike = zlib.crc32(table.values.tobytes()), horizon, seed, config
    hosts.require_same("data or settings", repr(alike))
    print_table(table)
    table.require_horizon(horizon)
    chosen = table.places(targets)
    if level and not (columns := _with_bounds(table.names[chosen], level)).is_unique:
        raise InputError(
            f"The table has a column {columns[columns.duplicated()][0]}, and an interval would "
            "take that name. Rename it, or choose --targets without it."
        )
    trials = run_trials(table.values, int(horizon), config or TableConfig(), seed)
    forecast = TableForecast(table, trials, chosen, level)
    print_backtest(forecast)
    return forecast


def forecast_table(
    frame: Source,
    horizon: int = 19,
    targets: Targets = None,
    level: float | None = None,
    seed: int = 0,
    config: TableConfig | None = None,
    layout: Layout | None = None,
) -> pd.DataFrame:
    """The next `horizon` rows of a DataFrame, an array or a file, with the index continued.

    There is a column for each of `targets`, by default every numeric column; all of them are read
    either way. With `level=90` there are also `NAME_lo90` and `NAME_hi90`.
    """
    return fit_table(frame, horizon, targets, level, seed, config, layout).frame


def _with_bounds(names: pd.Index, level: float | None) -> pd.Index:
    ends = f"_lo{level:g}", f"_hi{level:g}"
    triples = [(name, *(f"{name}{end}" for end in ends)) for name in names]
    return pd.Index([label for triple in triples for label in triple], tupleize_cols=False)
