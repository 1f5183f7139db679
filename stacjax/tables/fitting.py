"""A table in, and its forecast out: read, backtest, blend, report."""

import zlib

import pandas as pd

from stacjax.errors import InputError, require_at_least
from stacjax.parallel import hosts
from stacjax.tables.backtest import forecast_folds
from stacjax.tables.blend import fit_blends
from stacjax.tables.config import Layout, TableConfig
from stacjax.tables.forecast import TableForecast, names_with_bounds
from stacjax.tables.read.sources import Source
from stacjax.tables.read.table import Table, Targets, read_table
from stacjax.tables.summary import print_backtest, print_table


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

    table = _read_on_every_host(frame, layout, settings=(horizon, seed, config))
    print_table(table)
    table.require_horizon(horizon)
    positions = table.positions(targets)
    _require_names_for_bounds(table.names[positions], level)

    folds = forecast_folds(table.values, int(horizon), config or TableConfig(), seed)
    blends = fit_blends(folds, table.values)
    forecast = TableForecast(table, folds, blends, positions, level)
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


def _read_on_every_host(source: Source, layout: Layout | None, settings: tuple) -> Table:
    """The processes of a cluster train together, so they must agree on what they were given."""
    with hosts.together():
        table = read_table(source, layout)
    hosts.require_same("data or settings", repr((zlib.crc32(table.values.tobytes()), *settings)))
    return table


def _require_names_for_bounds(targets: pd.Index, level: float | None) -> None:
    if level and not (columns := names_with_bounds(targets, level)).is_unique:
        raise InputError(
            f"The table has a column {columns[columns.duplicated()][0]}, and an interval would "
            "take that name. Rename it, or choose --targets without it."
        )
