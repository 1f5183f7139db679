"""A clean table: numbers in evenly spaced rows, and what was assumed to get there."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from stacjax.errors import InputError, require_at_least
from stacjax.tables.config import Layout
from stacjax.tables.known import Ahead, Rows
from stacjax.tables.limits import FEWEST_ROWS, usable_rows
from stacjax.tables.read.numbers import decimal_mark, number
from stacjax.tables.read.reading import Source, read_sheet
from stacjax.tables.read.time_column import find_times, matching, row_counters
from stacjax.tables.read.times import Clock

Targets = Sequence[Hashable] | str | int | None
Places = Int[np.ndarray, " targets"]


@dataclass(frozen=True)
class Table:
    title: str
    values: Rows
    """NaN marks a gap."""
    names: pd.Index
    clock: Clock
    notes: list[str]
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

    def places(self, targets: Targets) -> Places:
        """Where the named columns are; by default all of them."""
        if targets is None:
            return np.arange(len(self.names))
        wanted = [targets] if isinstance(targets, str | int | np.integer) else list(targets)
        if not wanted:
            raise InputError("targets is empty. Name a column, or leave it out for all of them.")
        return pd.unique(np.array(matching(wanted, self.names)))

    def labelled(self, ahead: Ahead, places: Places) -> pd.DataFrame:
        """Some columns of the rows after the table's, with its index continued."""
        index = self.clock.following(len(ahead))
        index = index.to_period(self.period) if self.period else index
        return pd.DataFrame(ahead[:, places], index, self.names[places])

    def to_frame(self) -> pd.DataFrame:
        """The rows that the table gave times for."""
        return pd.DataFrame(self.values[self.clock.ticks], self.clock.index, self.names)


def read_table(source: Source, layout: Layout | None = None) -> Table:
    """Read a file, a DataFrame or an array."""
    title = Path(source).name if isinstance(source, str | os.PathLike) else "The table"
    try:
        return _read(source, layout or Layout(), title)
    except InputError as error:
        raise InputError(f"{title}: {error}") from error


def _read(source: Source, layout: Layout, title: str) -> Table:
    notes: list[str] = []
    sheet = read_sheet(source, layout, notes)
    frame = sheet.frame.set_axis(_distinct(sheet.frame.columns, notes), axis=1)
    words = frame.select_dtypes(["object", "string"]).to_numpy(object).ravel()
    cells = (cell for cell in words if isinstance(cell, str))
    decimal = layout.decimal or decimal_mark(cells, sheet.semicolons)

    times, used = find_times(frame, layout, decimal)
    if times is not None and (counters := row_counters(frame.drop(columns=used), decimal)):
        notes.append(f"Left out as counters of the rows: {listed(counters)}.")
        used += counters
    numbers = _numbers(frame.drop(columns=used), decimal, sheet.place, notes)
    if times is None:
        numbers.index = pd.RangeIndex(len(frame))
        notes.append("It has no times, so its rows are taken as evenly spaced, oldest first.")
        if not layout.transpose:
            notes.append("If each row is a variable, add --transpose.")
    else:
        if (undated := times.isna() & numbers.notna().any(axis=1).to_numpy()).any():
            at = undated.argmax()
            raise InputError(
                f"The time in {sheet.place(at)} is empty or no date"
                f"{f': {frame[used[0]].iloc[at]}' if used else ''}. Mend or remove it."
            )
        numbers = _ordered(numbers.set_axis(times)[times.notna()], notes)
    values, clock = _evenly_spaced(_trimmed(numbers, notes), notes)
    if not (filled := np.isfinite(values).any(0)).all():
        notes.append(f"Left out as empty: {listed(numbers.columns[~filled])}.")
    if gaps := np.isnan(values[:, filled]).sum():
        notes.append(f"Filled {gaps} empty cell(s) from the known rows on either side.")
    period = (
        frame.index.freq if isinstance(frame.index, pd.PeriodIndex) and times is not None else None
    )
    return Table(title, values[:, filled], numbers.columns[filled], clock, notes, period)


def listed(names: Sequence[Hashable]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 8} more" * (len(names) > 8)
    return ", ".join(str(name) or "(no name)" for name in names[:8]) + more


def _distinct(names: pd.Index, notes: list[str]) -> pd.Index:
    """As pandas does, call a second `a` `a.1`."""
    names = names.to_flat_index()
    if names.is_unique:
        return names
    if repeated := [name for name in names[names.duplicated()].unique() if name != ""]:
        notes.append(f"Numbered the columns that share a name: {listed(repeated)}.")
    counts = names.to_series(index=range(len(names))).groupby(names, dropna=False).cumcount()
    renamed = [f"{name}.{n}" if n else name for name, n in zip(names, counts, strict=True)]
    return _distinct(pd.Index(renamed, tupleize_cols=False), [])


def _numbers(
    frame: pd.DataFrame, decimal: str, place: Callable[[int], str], notes: list[str]
) -> pd.DataFrame:
    """The columns that are mostly numbers. A word among the numbers is an error."""
    values, text = np.full(frame.shape, np.nan), np.zeros(frame.shape, bool)
    plain = np.array([dtype.kind in "iufb" for dtype in frame.dtypes], bool)
    values[:, plain] = frame.loc[:, plain].to_numpy(float, na_value=np.nan)
    cells = frame.loc[:, ~plain].to_numpy(object, na_value="")
    read = np.frompyfunc(
        lambda c: number(*((c, decimal) if isinstance(c, str) else (str(c), "point"))), 1, 1
    )(cells)
    values[:, ~plain], text[:, ~plain] = read.astype(float), read == np.array(None)
    worded = text.sum(0) > np.isfinite(values).sum(0)
    if (wrong := (text | np.isinf(values)) & ~worded).any():
        row, column = map(int, np.argwhere(wrong)[0])
        raise InputError(
            f"Column {frame.columns[column]} holds numbers, but {place(row)} has "
            f'"{frame.iloc[row, column]}". Put a number there, or leave the cell empty.'
        )
    if worded.any():
        notes.append(f"Left out as text: {listed(frame.columns[worded])}.")
    if not np.isfinite(values[:, ~worded]).any():
        raise InputError("It has no column of numbers to forecast.")
    return pd.DataFrame(values[:, ~worded], columns=frame.columns[~worded])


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
    held = np.flatnonzero(numbers.notna().any(axis=1))
    if empty := len(numbers) - 1 - held[-1]:
        notes.append(f"Its last {empty} row(s) are empty, so the forecast starts at the first.")
    numbers = numbers.iloc[held[0] : held[-1] + 1]
    if len(numbers) > (most := usable_rows(numbers.shape[1])):
        notes.append(f"Read the latest {most:,} of its {len(numbers):,} rows.")
    if len(held) < FEWEST_ROWS:
        raise InputError(
            f"It has {len(held)} times of {numbers.shape[1]} variables, and a forecast needs "
            f"{FEWEST_ROWS}. Give more rows, or if its axes are swapped, change --transpose."
        )
    return numbers.iloc[-most:]


def _evenly_spaced(numbers: pd.DataFrame, notes: list[str]) -> tuple[Rows, Clock]:
    """With a row of gaps for each time that is left out."""
    clock = Clock.of(numbers.index)
    if (absent := clock.ticks[-1] + 1 - len(numbers)) > len(numbers):
        raise InputError(
            f"Its step is {clock}, but {absent:,} of those times have no row and only "
            f"{len(numbers):,} have one. Add --time none to take the rows as evenly spaced."
        )
    if absent:
        notes.append(f"{absent} time(s) have no row, and count as empty cells.")
    values = np.full((clock.ticks[-1] + 1, numbers.shape[1]), np.nan)
    values[clock.ticks] = numbers
    return values, clock
