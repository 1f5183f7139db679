"""A table's times: reading them, and continuing them."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int
from pandas.tseries.api import guess_datetime_format
from pandas.tseries.frequencies import to_offset

from stacjax.data.timeaxis import DAY, Step, Times
from stacjax.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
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
    rf"(?:(?:t|,? ){_CLOCK}(?: ?(?:z|utc|gmt|[-+]\d\d:?\d*))?)?",
    re.IGNORECASE,
)


def names_times(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name.strip()))


def looks_dated(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def looks_like_a_clock(cell: str) -> bool:
    return bool(re.fullmatch(_CLOCK, cell.strip(), re.IGNORECASE))


def parse_dates(cells: pd.Index, date_format: str | None) -> pd.DatetimeIndex:
    """NaT where a cell is no date. Day or month comes first as gives the evener steps."""
    if date_format:
        return _parsed(cells, date_format)
    cells = cells.str.replace(r"(?i)^(q[1-4])[- ](\d{4})$", r"\2\1", regex=True)
    cells = cells.str.replace(
        r"(?i)[- ]?q([1-4])$", lambda q: f"-{3 * int(q[1]) - 2:02}", regex=True
    )
    cells = cells.str.replace(r"(?i)^(\d{4})[- ]?m(\d\d)$", r"\1-\2", regex=True)
    if re.match(r"\d{4}", cells[0]):
        iso = _parsed(cells, "ISO8601")
        return _parsed(cells, "mixed") if iso.hasnans else iso
    readings = [_read_with(cells, day_first) for day_first in (False, True)]
    if re.fullmatch(r"\d\d-\d\d-\d\d", cells[0]):
        readings.append(_parsed(cells, "%y-%m-%d"))
    faults = [(dates.isna().sum(), _span(dates)) for dates in readings]
    best, *rivals = (r for r, fault in zip(readings, faults, strict=True) if fault == min(faults))
    if not (rivals := [rival for rival in rivals if not rival.equals(best)]):
        return best
    example = cells[best != rivals[0]][0]
    raise InputError(
        f"The date {example} could have its day or its month first, and no other row settles it. "
        "Say which, such as --date-format %d/%m/%Y."
    )


def _read_with(cells: pd.Index, day_first: bool) -> pd.DatetimeIndex:
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(cells[0], dayfirst=day_first)
    if re.fullmatch(rf"{_MONTH}[- /]?\d\d", cells[0], re.IGNORECASE):  # A spreadsheet's months.
        dates = _parsed(cells.str[:3] + cells.str[-2:], "%b%y")
        return dates.where(dates.year < 2050, dates - pd.DateOffset(years=100))
    dates = _parsed(cells, form or "mixed", day_first)
    return _parsed(cells, "mixed", day_first) if dates.hasnans and form else dates


def _parsed(cells: pd.Index, form: str, day_first: bool = False) -> pd.DatetimeIndex:
    """Dates with offsets from UTC all take the last one's, or if they are days apart, none."""
    options = {"format": form, "dayfirst": day_first, "errors": "coerce"}
    try:
        last = pd.to_datetime(cells[-1:], **options)
    except ValueError as error:
        raise InputError(f"--date-format {form} is not a format: {error}") from error
    dates = pd.to_datetime(cells, utc=True, **options)
    if last.tz and abs(dates.diff()).min() >= pd.Timedelta(hours=23):
        return pd.DatetimeIndex(
            [pd.to_datetime(c, **options).tz_localize(None) for c in cells], name=cells.name
        )
    return dates.tz_convert(last.tz)


def _span(dates: pd.DatetimeIndex) -> float:
    """How many steps the dates cover, with their gaps."""
    ordered = dates.dropna().unique().sort_values()
    try:
        return float(Clock.of(ordered).ticks[-1]) if len(ordered) > 1 else np.inf
    except InputError:
        return np.inf


@dataclass(frozen=True)
class Clock:
    """Increasing times that are whole steps apart."""

    index: pd.Index
    step: Step
    ticks: Int[np.ndarray, " rows"]
    """Each row's count of steps from the first."""
    business: str | None = None
    """The pandas frequency of weekdays, or of the first or last weekday of each month."""

    @classmethod
    def of(cls, index: pd.Index) -> "Clock":
        times = _times(index)
        step = times.step()
        if step == Step(DAY, "seconds") and times.dated:
            days = times.values.astype("datetime64[D]")
            if np.is_busday(days).all() and np.ptp(days) > np.timedelta64(7, "D"):
                return cls(index, step, np.busday_count(days[0], days), "B")
        for offset in ("BME", "BMS") if times.dated and step.unit != "months" else ():
            if step.size > 25 * DAY and all(map(to_offset(offset).is_on_offset, index)):
                step = Step(1, "months")
                return cls(index, step, times.ticks(step), offset)
        remedy = "Mend that, or add --time none to take the rows as evenly spaced"
        return cls(index, step, times.ticks(step, remedy))

    def __str__(self) -> str:
        return (
            "1 weekday"
            if self.business == "B"
            else str(self.step).removesuffix(" time units").removesuffix(" time unit")
        )

    def following(self, count: int) -> pd.Index:
        """The next times, of the same kind as the table's."""
        index = self.index
        if self.business:
            ahead = pd.date_range(index[-1], periods=count + 1, freq=self.business)[1:]
        else:
            ahead = pd.Index(_times(index).following(self.step, count).values)
        if isinstance(index, pd.DatetimeIndex):
            if index.tz and not ahead.tz:
                zone = index.tz if _by_the_wall_clock(index) else "UTC"
                ahead = ahead.tz_localize(zone, False, "shift_forward").tz_convert(index.tz)
            ahead = ahead.as_unit(index.unit)
        elif ahead.dtype.kind == "f":
            ahead = ahead.map(lambda time: float(f"{time:.12g}"))
        return ahead.rename(index.name)


def _by_the_wall_clock(index: pd.DatetimeIndex) -> bool:
    """Daily rows keep their hour when the clocks change, and hourly rows keep their spacing."""
    return index.tz_localize(None).diff().min() >= pd.Timedelta(days=1)


def _times(index: pd.Index) -> Times:
    if isinstance(index, pd.DatetimeIndex) and index.tz:
        index = index.tz_localize(None) if _by_the_wall_clock(index) else index.tz_convert(None)
    return Times(index.to_numpy())
