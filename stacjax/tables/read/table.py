"""A clean table: numbers in evenly spaced rows, and what was assumed to get there."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from stacjax.errors import InputError, require_at_least
from stacjax.tables.config import Layout
from stacjax.tables.read.numbers import decimal_mark, parse_number
from stacjax.tables.read.raw import RawTable
from stacjax.tables.read.sources import Source, read_source
from stacjax.tables.read.time_axis import TimeAxis
from stacjax.tables.read.time_column import column_positions, find_times, row_counters
from stacjax.tables.series import Ahead, Rows

Targets = Sequence[Hashable] | str | int | None
Positions = Int[np.ndarray, " targets"]

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 8, 2000, 5 * 10**6


@dataclass(frozen=True)
class Table:
    """Numbers in evenly spaced rows, as `read_table` understood them."""

    title: str
    values: Rows
    """NaN marks a gap."""
    names: pd.Index
    time_axis: TimeAxis
    notes: list[str]
    """What was assumed or left out, to be shown to the user."""
    period: str | None = None
    """The frequency of the user's PeriodIndex, if that is what they gave."""

    def require_horizon(self, horizon: int) -> None:
        """A delay vector, one longer than the horizon, must fit in the known rows."""
        if not isinstance(horizon, Integral):
            raise InputError(f"horizon is {horizon!r}, but it must be a whole number of rows.")
        require_at_least(1, horizon=horizon)
        if horizon >= (rows := len(self.values)):
            raise InputError(
                f"The horizon is {horizon}, but with {rows} times the largest horizon is "
                f"{rows - 1}. Lower --horizon, or give more rows."
            )

    def positions(self, targets: Targets) -> Positions:
        """Where the named columns are; by default all of them."""
        if targets is None:
            return np.arange(len(self.names))
        wanted = [targets] if isinstance(targets, str | int | np.integer) else list(targets)
        if not wanted:
            raise InputError("targets is empty. Name a column, or leave it out for all of them.")
        return pd.unique(np.array(column_positions(wanted, self.names)))

    def labelled(self, ahead: Ahead, positions: Positions) -> pd.DataFrame:
        """Some columns of the rows after the table's, with its index continued."""
        index = self.time_axis.following(len(ahead))
        index = index.to_period(self.period) if self.period else index
        return pd.DataFrame(ahead[:, positions], index, self.names[positions])

    def to_frame(self) -> pd.DataFrame:
        """The rows that the table gave times for."""
        return pd.DataFrame(self.values[self.time_axis.ticks], self.time_axis.index, self.names)


def read_table(source: Source, layout: Layout | None = None) -> Table:
    """Read a file, a DataFrame or an array."""
    title = Path(source).name if isinstance(source, str | os.PathLike) else "The table"
    layout = layout or Layout()
    notes: list[str] = []
    try:
        raw = read_source(source, layout, notes)
        raw = raw._replace(frame=raw.frame.set_axis(_distinct(raw.frame.columns, notes), axis=1))
        numbers = _numbers_by_time(raw, layout, notes)
        numbers = _trimmed(_ordered(numbers, notes), notes)
        time_axis = TimeAxis.of(numbers.index)
        values, names = _evenly_spaced(numbers, time_axis, notes)
    except InputError as error:
        raise InputError(f"{title}: {error}") from error
    given = raw.frame.index
    has_periods = isinstance(given, pd.PeriodIndex) and isinstance(numbers.index, pd.DatetimeIndex)
    return Table(title, values, names, time_axis, notes, given.freq if has_periods else None)


def _distinct(names: pd.Index, notes: list[str]) -> pd.Index:
    """As pandas does, call a second `a` `a.1`."""
    names = names.to_flat_index()
    if names.is_unique:
        return names
    if repeated := [name for name in names[names.duplicated()].unique() if name != ""]:
        notes.append(f"Numbered the columns that share a name: {_listed(repeated)}.")
    counts = names.to_series(index=range(len(names))).groupby(names, dropna=False).cumcount()
    renamed = [f"{name}.{n}" if n else name for name, n in zip(names, counts, strict=True)]
    return _distinct(pd.Index(renamed, tupleize_cols=False), [])


def _numbers_by_time(raw: RawTable, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """The columns of numbers, indexed by the table's times or else counted from 0."""
    cells = raw.frame.select_dtypes(["object", "string"]).to_numpy(object).ravel()
    texts = (cell for cell in cells if isinstance(cell, str))
    decimal = layout.decimal or decimal_mark(texts, semicolons=raw.separator == ";")
    times, used = find_times(raw.frame, layout, decimal)
    if times is None:
        numbers = _numbers(raw, [], decimal, notes)
        notes.append("It has no times, so its rows are taken as evenly spaced, oldest first.")
        if not layout.transpose:
            notes.append("If each row is a variable, add --transpose.")
        return numbers
    if counters := row_counters(raw.frame.drop(columns=used), decimal):
        notes.append(f"Left out as counters of the rows: {_listed(counters)}.")
        used += counters
    numbers = _numbers(raw, used, decimal, notes)
    if (undated := times.isna() & numbers.notna().any(axis=1).to_numpy()).any():
        row = undated.argmax()
        cell = f": {raw.frame[used[0]].iloc[row]}" if used else ""
        raise InputError(
            f"The time in {raw.locate(row)} is empty or no date{cell}. Mend or remove it."
        )
    return numbers.set_axis(times)[times.notna()]


def _numbers(raw: RawTable, without: list, decimal: str, notes: list[str]) -> pd.DataFrame:
    """The columns that are mostly numbers. A word among the numbers is an error."""

    def parse(cell: object) -> float | None:
        return parse_number(str(cell), decimal if isinstance(cell, str) else "point")

    frame = raw.frame.drop(columns=without)
    values, is_word = np.full(frame.shape, np.nan), np.zeros(frame.shape, bool)
    typed = np.array([dtype.kind in "iufb" for dtype in frame.dtypes], bool)
    values[:, typed] = frame.loc[:, typed].to_numpy(float, na_value=np.nan)
    parsed = np.frompyfunc(parse, 1, 1)(frame.loc[:, ~typed].to_numpy(object, na_value=""))
    values[:, ~typed], is_word[:, ~typed] = parsed.astype(float), parsed == np.array(None)
    is_text = is_word.sum(0) > np.isfinite(values).sum(0)
    if (wrong := (is_word | np.isinf(values)) & ~is_text).any():
        row, column = map(int, np.argwhere(wrong)[0])
        raise InputError(
            f"Column {frame.columns[column]} holds numbers, but {raw.locate(row)} has "
            f'"{frame.iloc[row, column]}". Put a number there, or leave the cell empty.'
        )
    if is_text.any():
        notes.append(f"Left out as text: {_listed(frame.columns[is_text])}.")
    if not np.isfinite(values[:, ~is_text]).any():
        raise InputError("It has no column of numbers to forecast.")
    return pd.DataFrame(values[:, ~is_text], columns=frame.columns[~is_text])


def _ordered(numbers: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """By time, with equal repeats dropped."""
    if not numbers.index.is_monotonic_increasing:
        numbers = numbers.sort_index(kind="stable")
        notes.append("Put the rows in order of time.")
    if (repeats := numbers.index.duplicated()).any():
        again, before = numbers[repeats], numbers[np.roll(repeats, -1)]
        same = np.isclose(again, before, rtol=0, atol=0, equal_nan=True).all(1)
        if not same.all():
            raise InputError(
                f"It has different rows for the time {again.index[same.argmin()]}. Give one row "
                "for each time and one column for each variable, or add --time none."
            )
        notes.append(f"Dropped {repeats.sum()} repeated row(s).")
    return numbers[~repeats]


def _trimmed(numbers: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without empty rows at either end, and without rows too old to be read."""
    filled = np.flatnonzero(numbers.notna().any(axis=1))
    if empty := len(numbers) - 1 - filled[-1]:
        notes.append(f"Its last {empty} row(s) are empty, so the forecast starts at the first.")
    numbers = numbers.iloc[filled[0] : filled[-1] + 1]
    if len(numbers) > (most := min(_MOST_ROWS, _MOST_CELLS // numbers.shape[1])):
        notes.append(f"Read the latest {most:,} of its {len(numbers):,} rows.")
    if len(filled) < _FEWEST_ROWS:
        raise InputError(
            f"It has {len(filled)} times of {numbers.shape[1]} variables, and a forecast needs "
            f"{_FEWEST_ROWS}. Give more rows, or if its axes are swapped, change --transpose."
        )
    return numbers.iloc[-most:]


def _evenly_spaced(
    numbers: pd.DataFrame, axis: TimeAxis, notes: list[str]
) -> tuple[Rows, pd.Index]:
    """The values, with a row of gaps for each absent time, and the names of the columns kept."""
    if (absent := axis.ticks[-1] + 1 - len(numbers)) > len(numbers):
        raise InputError(
            f"Its step is {axis}, but {absent:,} of those times have no row and only "
            f"{len(numbers):,} have one. Add --time none to take the rows as evenly spaced."
        )
    if absent:
        notes.append(f"{absent} time(s) have no row, and count as empty cells.")
    values = np.full((axis.ticks[-1] + 1, numbers.shape[1]), np.nan)
    values[axis.ticks] = numbers
    kept = np.isfinite(values).any(0)
    if not kept.all():
        notes.append(f"Left out as empty: {_listed(numbers.columns[~kept])}.")
    if gaps := np.isnan(values[:, kept]).sum():
        notes.append(f"Filled {gaps} empty cell(s) from the known rows on either side.")
    return values[:, kept], numbers.columns[kept]


def _listed(names: Sequence[Hashable]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(str(name) or "(no name)" for name in names[:8]) + more
