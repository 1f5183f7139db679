"""Finding which part of a DataFrame holds its times."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from stacjax.errors import InputError
from stacjax.tables.config import Layout
from stacjax.tables.read.dates import is_date, is_time_name, is_time_of_day, parse_dates
from stacjax.tables.read.numbers import is_missing, parse_number
from stacjax.tables.read.time_axis import TimeAxis

_DATE_PARTS = "year", "quarter", "month", "day", "hour", "minute"
_COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M"}
_SPREADSHEET_EPOCH = "1899-12-30"


class FoundTimes(NamedTuple):
    times: pd.Index | None
    columns: list
    """The names of the columns that gave the times."""


def find_times(frame: pd.DataFrame, layout: Layout, decimal: str) -> FoundTimes:
    """The rows' times, from the first place that has them."""
    if layout.time:
        return _from_chosen_column(frame, layout.time, layout, decimal)
    if (times := _dates(frame.index, layout)) is not None:
        return FoundTimes(times, [])
    return (
        _from_date_column(frame, layout, decimal)
        or _from_date_parts(frame)
        or _from_row_numbers(frame, decimal)
    )


def row_counters(frame: pd.DataFrame, decimal: str) -> list:
    """The columns that only number the rows, such as an index that pandas saved."""
    return [name for name in _time_named(frame) if _counts_rows(_numbers(frame[name], decimal))]


def column_positions(wanted: list, names: pd.Index) -> list[int]:
    """Where the columns that the user means are. An exact name wins over one in another case."""
    exact = {str(name): position for position, name in enumerate(names)}
    known = {name.strip().lower(): position for name, position in exact.items()} | exact
    found = [known.get(str(name), known.get(str(name).strip().lower(), -1)) for name in wanted]
    if -1 in found:
        some = ", ".join(map(str, names[:8])) + (", ..." if len(names) > 8 else "")
        raise InputError(f"There is no column {wanted[found.index(-1)]} to use, only: {some}")
    return found


def _from_chosen_column(frame: pd.DataFrame, time: str, layout: Layout, decimal: str) -> FoundTimes:
    if time.lower() == "none":
        return FoundTimes(None, [])
    name = frame.columns[column_positions([time], frame.columns)[0]]
    times = _dates(pd.Index(frame[name]), layout)
    if times is None and (times := _numbers(frame[name], decimal)) is None:
        raise InputError(f"Column {name} holds neither dates nor numbers. Add --date-format.")
    return FoundTimes(times, [name])


def _from_date_column(frame: pd.DataFrame, layout: Layout, decimal: str) -> FoundTimes | None:
    """The first column of dates, joined with a column of times of day or of hours."""
    head = frame.head(20).select_dtypes(exclude=["number", "bool"])
    samples = zip(head.columns, head.to_numpy(object).T, strict=True)
    dated = [name for name, cells in samples if _mostly(_is_date_or_duration, cells)]
    named = _time_named(frame)
    hours = [name for name in named if str(name).strip().lower() == "hour"]
    for name in dated + named:
        column = pd.Index(frame[name])
        of_day = [n for n in named if n != name and _mostly(is_time_of_day, frame[n])][:1]
        if of_day and name in dated:
            column = pd.Index(column.astype(str) + " " + frame[of_day[0]].astype(str), name=name)
        if (dates := _dates(column, layout)) is None:
            continue
        hour = _numbers(frame[hours[0]], decimal) if hours and not of_day else None
        if hour is not None and not dates.is_unique:
            return FoundTimes((dates + pd.to_timedelta(hour, "h")).rename(name), [name, hours[0]])
        return FoundTimes(dates, [name, *of_day])
    return None


def _from_date_parts(frame: pd.DataFrame) -> FoundTimes | None:
    """Dates from columns named as in `_DATE_PARTS`. A month may be a number or a name."""
    names = {str(name).strip().lower(): name for name in _time_named(frame)}
    used = [names[part] for part in _DATE_PARTS if part in names]
    parts = {part: frame[names[part]] for part in _DATE_PARTS if part in names}
    quarter = parts.pop("quarter", None)
    if "year" not in parts or (given := parts.get("month", quarter)) is None:
        return None
    words = given.astype(str).str.strip().str.lower()
    count = pd.to_numeric(words.str.lstrip("q"), errors="coerce")
    if "month" in parts:
        month = count.fillna(pd.to_datetime(words.str[:3], format="%b", errors="coerce").dt.month)
    else:
        month = 3 * count - 2
    dates = pd.to_datetime(pd.DataFrame({"day": 1, **parts, "month": month}), errors="coerce")
    return None if dates.hasnans else FoundTimes(pd.DatetimeIndex(dates, name="date"), used)


def _from_row_numbers(frame: pd.DataFrame, decimal: str) -> FoundTimes:
    """A column that counts the rows, or else the index, unless that is only pandas' default."""
    if counters := row_counters(frame, decimal):
        name = min(counters, key=lambda name: name in ("", "Unnamed: 0"))  # A real name first.
        return FoundTimes(_numbers(frame[name], decimal), [name])
    times = _numbers(frame.index, decimal)
    if times is None or not _counts_rows(times):
        return FoundTimes(None, [])
    is_default = frame.index.equals(pd.RangeIndex(len(frame)))
    is_meant = frame.index.name or (times.is_monotonic_increasing and not is_default)
    return FoundTimes(times if is_meant else None, [])


def _time_named(frame: pd.DataFrame) -> list:
    return [name for name in frame if is_time_name(str(name))]


def _is_date_or_duration(cell: str) -> bool:
    return is_date(cell) or bool(re.fullmatch(r"\d{4}-\d\d-\d\d.*|.*\d days.*", cell))


def _mostly(test: Callable[[str], bool], cells: pd.Index | np.ndarray) -> bool:
    filled = [text for text in map(str, cells[:20]) if not is_missing(text)]
    return 2 * sum(map(test, filled)) > len(filled)


def _dates(column: pd.Index, layout: Layout) -> pd.Index | None:
    """The column as dates or durations, if that is what it holds."""
    if isinstance(column, pd.PeriodIndex):
        return column.to_timestamp()
    if column.dtype.kind in "Mm":
        return column
    cells = column.astype(str).fillna("").str.strip()
    if _mostly(is_date, cells) or (layout.date_format and column.name is not None):
        return parse_dates(cells, layout.date_format)
    for digits, date_format in _COMPACT_FORMATS.items():
        if column.name is not None and cells.str.fullmatch(rf"(?=19|20)\d{{{digits}}}").all():
            dates = parse_dates(cells, date_format)
            return None if dates.hasnans else dates
    if "date" in str(column.name).lower() and cells.str.fullmatch(r"[2-6]\d{4}(\.\d+)?").all():
        return pd.to_datetime(cells.astype(float), unit="D", origin=_SPREADSHEET_EPOCH).round("s")
    return None


def _numbers(cells: pd.Index | pd.Series, decimal: str) -> pd.Index | None:
    """The cells as numbers, if every one is a number."""
    column = pd.Index(cells)
    if column.dtype.kind not in "iuf":
        column = pd.Index([parse_number(str(c), decimal) for c in column], float, name=column.name)
        if not column.hasnans and (column % 1 == 0).all():
            return column.astype(int)
    return column if np.isfinite(column).all() else None


def _counts_rows(times: pd.Index | None) -> bool:
    """Whether numbers run one way in even steps, so that they are no measurement."""
    if times is None or times.nunique() < max(2, 0.9 * len(times)):
        return False
    times = times.unique()
    try:
        runs = times.is_monotonic_increasing or times.is_monotonic_decreasing
        return runs and TimeAxis.of(times.sort_values()).ticks[-1] < 2 * len(times)
    except InputError:
        return False
