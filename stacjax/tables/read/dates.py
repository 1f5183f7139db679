"""Telling dates from other cells, and choosing how pandas is to read them.

The patterns decide what is a date, because dateutil also takes `1.5`, `4th` and `5 m` for one.
"""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from stacjax.errors import InputError
from stacjax.tables.read.time_axis import TimeAxis

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME_NAME = re.compile(
    r"(|unnamed: 0|index|row|t|step|period|(date|time)[ _]?(stamp|step|time)"
    r"|(date|time|year|quarter|month|week|day|hour|minute|second)s?)( ?[(\[].*|_(s|min|h|utc))?",
    re.IGNORECASE,
)
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}"
    rf"|\d{{4}}[- ]?(?:q[1-4]|m\d\d|{_MONTH})|q[1-4][- ]\d{{4}}"
    rf"|(?:\d\d?\.?[- /]?)?{_MONTH}[- /]?(?:\d\d?,? )?\d{{2,4}})"
    rf"(?:(?:t|,? ){_TIME_OF_DAY}(?: ?(?:z|utc|gmt|[-+]\d\d:?\d*))?)?",
    re.IGNORECASE,
)


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name.strip()))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def is_time_of_day(cell: str) -> bool:
    return bool(re.fullmatch(_TIME_OF_DAY, cell.strip(), re.IGNORECASE))


def parse_dates(cells: pd.Index, date_format: str | None) -> pd.DatetimeIndex:
    """NaT where a cell is no date. Day or month comes first as gives the evener steps."""
    if date_format:
        return _parse(cells, date_format)
    cells = _as_iso_months(cells)
    if re.match(r"\d{4}", cells[0]):
        iso = _parse(cells, "ISO8601")
        return _parse(cells, "mixed") if iso.hasnans else iso
    readings = [_parse_in_order(cells, day_first) for day_first in (False, True)]
    if re.fullmatch(r"\d\d-\d\d-\d\d", cells[0]):
        readings.append(_parse(cells, "%y-%m-%d"))
    faults = [(dates.isna().sum(), _steps_covered(dates)) for dates in readings]
    best, *tied = (r for r, fault in zip(readings, faults, strict=True) if fault == min(faults))
    rivals = [dates for dates in tied if not dates.equals(best)]
    if not rivals:
        return best
    example = cells[best != rivals[0]][0]
    raise InputError(
        f"The date {example} could have its day or its month first, and no other row settles it. "
        "Say which, such as --date-format %d/%m/%Y."
    )


def _as_iso_months(cells: pd.Index) -> pd.Index:
    """Q2 2024, 2024 Q2 and 2024M04, which pandas does not read, become 2024-04."""
    return (
        cells.str.replace(r"(?i)^(q[1-4])[- ](\d{4})$", r"\2\1", regex=True)
        .str.replace(r"(?i)[- ]?q([1-4])$", lambda q: f"-{3 * int(q[1]) - 2:02}", regex=True)
        .str.replace(r"(?i)^(\d{4})[- ]?m(\d\d)$", r"\1-\2", regex=True)
    )


def _parse_in_order(cells: pd.Index, day_first: bool) -> pd.DatetimeIndex:
    if re.fullmatch(rf"{_MONTH}[- /]?\d\d", cells[0], re.IGNORECASE):
        dates = _parse(cells.str[:3] + cells.str[-2:], "%b%y")  # A spreadsheet's Jan-24 is a month.
        return dates.where(dates.year < 2050, dates - pd.DateOffset(years=100))
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(cells[0], dayfirst=day_first)
    if guess and not (dates := _parse(cells, guess, day_first)).hasnans:
        return dates
    return _parse(cells, "mixed", day_first)


def _parse(cells: pd.Index, date_format: str, day_first: bool = False) -> pd.DatetimeIndex:
    """Dates with offsets from UTC all take the last one's, or if they are days apart, none."""
    options = {"format": date_format, "dayfirst": day_first, "errors": "coerce"}
    try:
        last = pd.to_datetime(cells[-1:], **options)
    except ValueError as error:
        raise InputError(f"--date-format {date_format} is not a format: {error}") from error
    dates = pd.to_datetime(cells, utc=True, **options)
    if last.tz and abs(dates.diff()).min() >= pd.Timedelta(hours=23):
        return pd.DatetimeIndex(
            [pd.to_datetime(c, **options).tz_localize(None) for c in cells], name=cells.name
        )
    return dates.tz_convert(last.tz)


def _steps_covered(dates: pd.DatetimeIndex) -> float:
    """How many steps the dates cover, with their gaps."""
    ordered = dates.dropna().unique().sort_values()
    try:
        return float(TimeAxis.of(ordered).ticks[-1]) if len(ordered) > 1 else np.inf
    except InputError:
        return np.inf
