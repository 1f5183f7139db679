"""A table's evenly spaced times, and the times that follow them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int
from pandas.tseries.frequencies import to_offset

from stacjax.data.timeaxis import DAY, Step, Times


@dataclass(frozen=True)
class TimeAxis:
    """Increasing times that are whole steps apart. Unlike pandas' frequencies, it allows gaps."""

    index: pd.Index
    step: Step
    ticks: Int[np.ndarray, " rows"]
    """Each row's count of steps from the first."""
    business_frequency: str | None = None
    """The pandas frequency of weekdays, or of the first or last weekday of each month."""

    @classmethod
    def of(cls, index: pd.Index) -> "TimeAxis":
        times = _times(index)
        step = times.step()
        if step == Step(DAY, "seconds") and times.dated:
            days = times.values.astype("datetime64[D]")
            if np.is_busday(days).all() and np.ptp(days) > np.timedelta64(7, "D"):
                return cls(index, step, np.busday_count(days[0], days), "B")
        if times.dated and step.unit != "months" and step.size > 25 * DAY:
            for frequency in ("BME", "BMS"):
                if all(map(to_offset(frequency).is_on_offset, index)):
                    month = Step(1, "months")
                    return cls(index, month, times.ticks(month), frequency)
        remedy = "Mend that, or add --time none to take the rows as evenly spaced"
        return cls(index, step, times.ticks(step, remedy))

    def __str__(self) -> str:
        if self.business_frequency == "B":
            return "1 weekday"
        return str(self.step).removesuffix(" time units").removesuffix(" time unit")

    def following(self, count: int) -> pd.Index:
        """The next times, of the same kind as the table's."""
        index = self.index
        if frequency := self.business_frequency:
            ahead = pd.date_range(index[-1], periods=count + 1, freq=frequency)[1:]
        else:
            ahead = pd.Index(_times(index).following(self.step, count).values)
        if isinstance(index, pd.DatetimeIndex):
            if index.tz and not ahead.tz:
                zone = index.tz if _by_the_wall_clock(index) else "UTC"
                ahead = ahead.tz_localize(zone, False, "shift_forward").tz_convert(index.tz)
            ahead = ahead.as_unit(index.unit)
        elif ahead.dtype.kind == "f":  # So that 0.2 is followed by 0.3, not 0.30000000000000004.
            ahead = ahead.map(lambda time: float(f"{time:.12g}"))
        return ahead.rename(index.name)


def _by_the_wall_clock(index: pd.DatetimeIndex) -> bool:
    """Daily rows keep their hour when the clocks change, and hourly rows keep their spacing."""
    return index.tz_localize(None).diff().min() >= pd.Timedelta(days=1)


def _times(index: pd.Index) -> Times:
    if isinstance(index, pd.DatetimeIndex) and index.tz:
        index = index.tz_localize(None) if _by_the_wall_clock(index) else index.tz_convert(None)
    return Times(index.to_numpy())
