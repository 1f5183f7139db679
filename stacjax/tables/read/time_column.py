"""Finding which part of a DataFrame holds its times."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from stacjax.errors import InputError
from stacjax.tables.config import Layout
from stacjax.tables.read.numbers import is_missing, number
from stacjax.tables.read.times import (
    Clock,
    looks_dated,
    looks_like_a_clock,
    names_times,
    parse_dates,
)

_DATE_PARTS = "year", "quarter", "month", "day", "hour", "minute"
_SPREADSHEET_EPOCH = "1899-12-30"


def find_times(frame: pd.DataFrame, layout: Layout, decimal: str) -> tuple[pd.Index | None, list]:
    """The rows' times, if they have any, and the names of the columns that gave them."""
    if layout.time:
        if layout.time.lower() == "none":
            return None, []
        name = frame.columns[matching([layout.time], frame.columns)[0]]
        column = pd.Index(frame[name])
        times = _dates(column, layout)
        if (times := _counts(column, decimal) if times is None else times) is None:
            raise InputError(f"Column {name} holds neither dates nor numbers. Add --date-format.")
        return times, [name]
    if (times := _dates(frame.index, layout)) is not None:
        return times, []
    worded = frame.select_dtypes(exclude=["number", "bool"]).columns
    head = frame[worded].head(20).to_numpy(object).T
    dated = [n for n, cells in zip(worded, head, strict=True) if _mostly(_is_date, cells)]
    named = _time_named(frame)
    for name in dated + named:
        column = pd.Index(frame[name])
        hours = [n for n in named if n != name and _mostly(looks_like_a_clock, frame[n])][:1]
        if hours and name in dated:
            column = (column.astype(str) + " " + pd.Index(frame[hours[0]]).astype(str)).rename(name)
        if (times := _dates(column, layout)) is not None:
            whole = [n for n in named if str(n).strip().lower() == "hour" and not hours]
            counted = _counts(pd.Index(frame[whole[0]]), decimal) if whole else None
            if counted is not None and not times.is_unique:
                return (times + pd.to_timedelta(counted, "h")).rename(name), [name, whole[0]]
            return times, [name, *hours]
    parts = {str(name).strip().lower(): name for name in named}
    if "year" in parts and {"month", "quarter"} & set(parts):
        used = {part: parts[part] for part in _DATE_PARTS if part in parts}
        dates = _assembled(frame[list(used.values())].set_axis(list(used), axis=1))
        if not dates.hasnans:
            return dates.rename("date"), list(used.values())
    if counters := row_counters(frame, decimal):
        name = min(counters, key=lambda name: name in ("", "Unnamed: 0"))
        return _counts(pd.Index(frame[name]), decimal), [name]
    times = _counts(frame.index, decimal)
    counted = frame.index.equals(pd.RangeIndex(len(frame))) and not frame.index.name
    meant = times is not None and (times.is_monotonic_increasing or frame.index.name)
    return times if meant and not counted and _counts_rows(times) else None, []


def row_counters(frame: pd.DataFrame, decimal: str) -> list:
    """The columns that only number the rows, such as an index that pandas saved."""
    return [
        name for name in _time_named(frame) if _counts_rows(_counts(pd.Index(frame[name]), decimal))
    ]


def matching(wanted: list, names: pd.Index) -> list:
    """The places of the columns that the user means, in any letter case."""
    spelled = {str(name): place for place, name in enumerate(names)}
    spelled = {name.strip().lower(): place for name, place in spelled.items()} | spelled
    found = [spelled.get(str(name), spelled.get(str(name).strip().lower())) for name in wanted]
    if None in found:
        some = ", ".join(map(str, names[:8])) + ", ..." * (len(names) > 8)
        raise InputError(f"There is no column {wanted[found.index(None)]} to use, only: {some}")
    return found


def _assembled(parts: pd.DataFrame) -> pd.DatetimeIndex:
    """Dates from columns named as in `_DATE_PARTS`. Months may be named."""
    words = parts.get("month", parts.get("quarter")).astype(str).str.strip().str.lower()
    month = pd.to_numeric(words.str.lstrip("q"), errors="coerce")
    if "month" in parts:
        month = month.fillna(pd.to_datetime(words.str[:3], format="%b", errors="coerce").dt.month)
    fields = {"day": 1, **parts.drop(columns="quarter", errors="ignore")}
    fields["month"] = month if "month" in parts else 3 * month - 2
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce"))


def _time_named(frame: pd.DataFrame) -> list:
    return [name for name in frame if names_times(str(name))]


def _is_date(cell: str) -> bool:
    return looks_dated(cell) or bool(re.fullmatch(r"\d{4}-\d\d-\d\d.*|.*\d days.*", cell))


def _mostly(test: Callable[[str], bool], cells: pd.Index | np.ndarray) -> bool:
    filled = [text for text in map(str, cells[:20]) if not is_missing(text)]
    return 2 * sum(map(test, filled)) > len(filled)


def _dates(column: pd.Index, layout: Layout) -> pd.Index | None:
    if isinstance(column, pd.PeriodIndex):
        return column.to_timestamp()
    if column.dtype.kind in "Mm":
        return column
    cells = column.astype(str).fillna("").str.strip()
    if _mostly(looks_dated, cells) or (layout.date_format and column.name is not None):
        return parse_dates(cells, layout.date_format)
    if column.name is not None:  # 20240131, 202401 and 2024013112.
        for form in ("%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M"):
            if cells.str.fullmatch(rf"(19|20)\d{{{len(form)}}}").all():
                dates = parse_dates(cells, form)
                return None if dates.hasnans else dates
    if "date" in str(column.name).lower() and cells.str.fullmatch(r"[2-6]\d{4}(\.\d+)?").all():
        return pd.to_datetime(cells.astype(float), unit="D", origin=_SPREADSHEET_EPOCH).round("s")
    return None


def _counts(column: pd.Index, decimal: str) -> pd.Index | None:
    """The column as numbers, if every cell is one."""
    if column.dtype.kind not in "iuf":
        column = pd.Index([number(str(cell), decimal) for cell in column], float, name=column.name)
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
        return runs and Clock.of(times.sort_values()).ticks[-1] < 2 * len(times)
    except InputError:
        return False
