"""Time axes: their step, their gaps and their continuation, in any calendar or none."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int

from stacjax.errors import InputError

DAY = 86400.0
_DAYS_A_YEAR = {"noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}


@dataclass(frozen=True)
class Step:
    """The time between frames. `plain` is whatever unit an axis of bare numbers counts in."""

    size: float
    unit: Literal["seconds", "months", "plain"]
    plain_unit: str = ""
    """What the file calls its bare numbers, if anything."""

    def __str__(self) -> str:
        count, name = self.in_words()
        return f"{count:g} {name.removesuffix('s') if count == 1 and not self.plain_unit else name}"

    def in_words(self) -> tuple[float, str]:
        """The step in its most natural unit, such as (6, "hours")."""
        if self.unit == "plain":
            return self.size, self.plain_unit or "time units"
        if self.unit == "months":
            return self.size, "months"
        units = (DAY, "days"), (3600, "hours"), (60, "minutes")
        length, name = next((u for u in units if self.size % u[0] == 0), (1, "seconds"))
        return self.size / length, name

    def matches(self, other: "Step") -> bool:
        named = {re.sub("(?<=..)s$", "", step.plain_unit.lower()) for step in (self, other)} - {""}
        return self.unit == other.unit and len(named) < 2 and abs(self.size / other.size - 1) < 0.01

    def lead_times(self, count: int, dim: str) -> xr.Variable:
        """The first `count` leads: durations where the step is fixed, and numbers otherwise."""
        leads = self.size * np.arange(1, count + 1)
        if self.unit == "seconds":
            return xr.Variable(dim, pd.to_timedelta(leads, "s").as_unit("ns").to_numpy())
        return xr.Variable(dim, leads, {"long_name": f"lead time in {self.in_words()[1]}"})


@dataclass(frozen=True)
class Times:
    """Instants, as NumPy or cftime dates, durations or bare numbers."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dated(self) -> bool:
        return self.values.dtype.kind == "M" or isinstance(self.values[0], cftime.datetime)

    @property
    def calendar(self) -> str | None:
        return getattr(self.values[0], "calendar", "standard") if self.dated else None

    @cached_property
    def numbers(self) -> Float[np.ndarray, " time"]:
        """Seconds, since 1970 in the axis's own calendar if it is dated; or the bare numbers."""
        if self.values.dtype.kind in "Mm":
            zero = np.zeros((), self.values.dtype)
            return (self.values - zero) / np.timedelta64(1, "s")
        if self.dated:
            return np.asarray(cftime.date2num(self.values, "seconds since 1970-01-01"), float)
        return self.values.astype(float)

    def stamps(self) -> Float[np.ndarray, " time"]:
        """Increasing numbers that are equal for the same date in any calendar."""
        if not self.dated:
            return self.numbers
        return (31 * self._months() + self.as_array().dt.day.values) * DAY + self.numbers % DAY

    def phases(self) -> Float[np.ndarray, "time 2"]:
        """How far each instant is through its day and its year, from 0 to 1."""
        if not self.dated:
            return np.zeros((len(self), 2))
        year = DAY * _DAYS_A_YEAR.get(self.calendar or "", 365.2425)
        return (self.numbers[:, None] / np.array([DAY, year])) % 1

    def label(self, index: int) -> str:
        """One instant, for a message."""
        value = self.values[index]
        if not self.dated:
            return f"{self.numbers[index]:g}"
        date = pd.Timestamp(value) if self.values.dtype.kind == "M" else value
        return str(date).removesuffix(" 00:00:00").removesuffix(":00")

    def as_array(self) -> xr.DataArray:
        return xr.DataArray(self.values, coords={"time": self.values}, dims="time")

    def between(self, start: str | None, end: str | None) -> slice:
        """The ordered instants from `start` to `end`, both included. 2020-03 is all of March."""
        try:
            ends = [time if time is None or self.dated else float(time) for time in (start, end)]
            index = self.as_array().indexes["time"] if self.dated else pd.Index(self.numbers)
            return index.slice_indexer(*ends)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot find the times from {start or 'the first'} to {end or 'the last'}. Write "
                f"them like the data's, such as {self.label(0)}."
            ) from error

    def step(self) -> Step:
        """The commonest spacing of two or more ordered instants."""
        spacing = np.diff(self.numbers)
        if self.dated and spacing.min() >= 28 * DAY:
            dates = self.as_array().dt
            to_end = dates.days_in_month.values - dates.day.values
            if np.ptp(dates.day.values) <= 2 or not to_end.any():
                return Step(float(np.diff(self._months()).min()), "months")
        typical = np.quantile(spacing, 0.5, method="lower")
        size = float(spacing[np.abs(spacing / typical - 1) < 0.05].mean())
        if self.values.dtype.kind in "fiu":
            return Step(float(f"{size:.7g}"), "plain")
        return Step(float(round(size)) if size >= 60 else round(size, 6), "seconds")

    def ticks(self, step: Step, remedy: str = "") -> Int[np.ndarray, " time"]:
        """Each instant's count of steps from the first. Raises unless gaps are whole steps."""
        position = self._months() if step.unit == "months" else self.numbers
        steps = np.diff(position) / step.size
        uneven = (np.abs(steps - steps.round()) > 0.05) | (steps < 0.5)
        if uneven.any():
            at = int(uneven.argmax())
            mend = "Average them with --every, such as --every 1D" if self.dated else "Resample"
            raise InputError(
                f"The time steps are uneven: most are {step}, but {self.label(at)} is followed by "
                f"{self.label(at + 1)}. {remedy or mend + ', or select evenly spaced frames'}."
            )
        return np.concatenate([[0], np.cumsum(steps.round())]).astype(int)

    def following(self, step: Step, count: int) -> "Times":
        """The `count` instants after the last."""
        last, ahead = self.values[-1], np.arange(1, count + 1)
        if step.unit == "months":
            return self._following_months(int(step.size), count)
        if step.unit == "plain":
            whole = self.values.dtype.kind in "iu"
            return Times(last + ahead * (round(step.size) if whole else step.size))
        if self.values.dtype.kind in "Mm":
            return Times(last + step.lead_times(count, "time").values)
        return Times(np.array([last + timedelta(seconds=step.size * n) for n in ahead.tolist()]))

    def bins(self, every: str) -> tuple["Times", Int[np.ndarray, " time"]]:
        """The periods of length `every` that hold an instant, and the period of each instant."""
        if not self.dated:
            raise InputError("--every needs dates, but the time axis has none. Leave it out.")
        try:
            groups = self.as_array().resample(time=every).groups
        except (ValueError, TypeError, ZeroDivisionError) as error:
            raise InputError(
                f"--every {every} is not a frequency. Write it like 6h, 1D or 1MS (monthly)."
            ) from error
        members = {label: len(self.values[where]) for label, where in groups.items()}
        sizes = [size for size in members.values() if size]
        labels = np.array([label for label, size in members.items() if size], self.values.dtype)
        if len(labels) > 1:
            start = labels[0] if labels.dtype.kind == "O" else pd.Timestamp(labels[0])
            period = xr.date_range(
                start, periods=2, freq=every, calendar=self.calendar or "standard"
            )
            if np.diff(self.numbers).min() > 1.2 * (period[1] - period[0]).total_seconds():
                raise InputError(
                    f"--every {every} is shorter than the data's step of {self.step()}. "
                    "Lengthen it, or leave it out."
                )
        return Times(labels), np.repeat(np.arange(len(labels)), sizes)

    def _months(self) -> np.ndarray:
        dates = self.as_array().dt
        return 12 * dates.year.values.astype(int) + dates.month.values

    def _following_months(self, months: int, count: int) -> "Times":
        numpy_dates = self.values.dtype.kind == "M"
        last = pd.Timestamp(self.values[-1]) if numpy_dates else self.values[-1]
        starts = xr.date_range(
            last.replace(day=1),
            periods=count + 1,
            freq=f"{months}MS",
            calendar=self.calendar or "standard",
            use_cftime=not numpy_dates,
        )
        lengths = np.asarray(starts.days_in_month)
        days = lengths if last.day == lengths[0] else np.minimum(last.day, lengths)
        dates = [start.replace(day=int(day)) for start, day in zip(starts, days, strict=True)]
        recent = self.as_array().dt
        into_month = recent.day.values - 1 + self.phases()[:, 0]
        if np.allclose(into_month, recent.days_in_month.values / 2):  # CMIP stamps the midpoint.
            firsts = (start.replace(hour=0) for start in starts)
            dates = [d + timedelta(int(n) / 2) for d, n in zip(firsts, lengths, strict=True)]
        return Times(np.array(dates[1:], self.values.dtype))
