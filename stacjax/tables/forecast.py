"""A table's forecast, with the methods and the backtest behind it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stacjax.tables.backtest import METHODS, NETWORK, Fold
from stacjax.tables.blend import Blend
from stacjax.tables.intervals import Errors, Intervals
from stacjax.tables.methods.forecasters import LAST_VALUE, RIDGE
from stacjax.tables.read.table import Positions, Table
from stacjax.tables.series import Ahead, TrainingSeries

BLEND = "stacjax"
COMPARED = BLEND, NETWORK, RIDGE, LAST_VALUE


@dataclass(frozen=True)
class TableForecast:
    """What `fit_table` returns."""

    table: Table
    folds: list[Fold]
    """The first only fits the blend, the last is the forecast, and those between are scored."""
    blends: list[Blend]
    """One for each fold after the first."""
    positions: Positions
    level: float | None

    @property
    def targets(self) -> pd.Index:
        return self.table.names[self.positions]

    @property
    def horizon(self) -> int:
        return len(self.folds[-1].leaders_effect)

    @property
    def frame(self) -> pd.DataFrame:
        """What `forecast_table` returns."""
        middle = self.of(BLEND)
        if self.intervals is None:
            return middle
        values, reach = middle.to_numpy(), self.intervals.half_widths[:, self.positions]
        low = np.maximum(values - reach, self._floor[self.positions])
        columns = np.stack([values, low, values + reach], -1).reshape(self.horizon, -1)
        return pd.DataFrame(columns, middle.index, names_with_bounds(self.targets, self.level))

    def of(self, method: str) -> pd.DataFrame:
        """One forecaster's own forecast. The methods are "stacjax" and the rows of `weights`."""
        return self.table.labelled(self._ahead(method, len(self.folds) - 1), self.positions)

    @property
    def weights(self) -> pd.DataFrame:
        """Each forecaster's share in each target's forecast."""
        return pd.DataFrame(self.blends[-1].weights[:, self.positions], METHODS, self.targets)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """The targets' RMSE by lead, in units of each column's standard deviation."""
        scale = self._series.scale[self.positions]
        unit = np.where(scale > 0, scale, np.nan)
        by_lead = {
            method: np.ma.masked_invalid(self._errors(method)[..., self.positions] / unit) ** 2
            for method in COMPARED
        }
        rmse = {method: e.mean((0, 2)).filled(np.nan) ** 0.5 for method, e in by_lead.items()}
        return pd.DataFrame(rmse, pd.RangeIndex(1, self.horizon + 1, name="lead")).dropna()

    @cached_property
    def intervals(self) -> Intervals | None:
        if self.level is None:
            return None
        disagreement = np.zeros((len(self.blends), self.horizon, len(self.table.names)))
        for each, blend, fold in zip(disagreement, self.blends, self.folds[1:], strict=True):
            median = np.median(np.abs(fold.forecasts - blend.mean(fold)), 0)
            each[: len(median)] = median
        origins = [fold.origin for fold in self.folds[1:-1]]
        return Intervals.of(self._errors(BLEND), disagreement, origins, self._series, self.level)

    @cached_property
    def _series(self) -> TrainingSeries:
        return TrainingSeries.of(self.table.values)

    @cached_property
    def _floor(self) -> np.ndarray:
        """A column that rests at zero and never goes below it, such as sunlight, stays so."""
        values = self.table.values
        return np.where(((values == 0).sum(0) > 1) & ~(values < 0).any(0), 0, -np.inf)

    def _ahead(self, method: str, fold: int) -> Ahead:
        if method != BLEND:
            return self.folds[fold].of(method)
        return np.maximum(self.blends[fold - 1](self.folds[fold]), self._floor)

    def _errors(self, method: str) -> Errors:
        errors = np.full((len(self.folds) - 2, self.horizon, len(self.table.names)), np.nan)
        for number, error in enumerate(errors, 1):
            truth = self.folds[number].truth(self.table.values)
            error[: len(truth)] = self._ahead(method, number) - truth
        return errors


def names_with_bounds(names: pd.Index, level: float | None) -> pd.Index:
    """Each name, followed by those of its interval's two ends."""
    triples = [(name, f"{name}_lo{level:g}", f"{name}_hi{level:g}") for name in names]
    return pd.Index([label for triple in triples for label in triple], tupleize_cols=False)
