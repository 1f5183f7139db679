import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stacjax.data.timeaxis import Times


def dates(start, freq, calendar=None):
    if calendar:
        return xr.date_range(start, periods=14, freq=freq, calendar=calendar).values
    return pd.date_range(start, periods=14, freq=freq).values


def midpoints(starts):
    return starts[:-1] + np.diff(starts) / 2


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (dates("2020-02-26", "6h"), "6 hours"),
        (dates("2019-06-01", "MS"), "1 month"),
        (dates("2019-04-30", "ME"), "1 month"),
        (dates("2019-06-01", "MS") + np.timedelta64(14, "D"), "1 month"),
        (midpoints(dates("2019-06-01", "MS")), "1 month"),
        (midpoints(dates("2019-06-01", "MS", "noleap")), "1 month"),
        (dates("2001-01-01", "YS"), "12 months"),
        (dates("2001-01-01", "30D"), "30 days"),
        (dates("2020-02-18", "1D", "noleap"), "1 day"),
        (dates("2020-02-18", "1D", "360_day"), "1 day"),
        (dates("2020-01-01", "MS", "noleap"), "1 month"),
        (np.arange(14) * np.timedelta64(90, "s"), "90 seconds"),
        (np.arange(14) * 5, "5 time units"),
        (np.arange(14) * 0.25, "0.25 time units"),
    ],
)
def test_step_is_recognised_and_continued_in_the_axis_own_calendar(values, step):
    known = Times(values[:9])
    assert str(known.step()) == step
    assert known.ticks(known.step()).tolist() == list(range(9))
    np.testing.assert_array_equal(known.following(known.step(), len(values) - 9).values, values[9:])


def test_float32_rounding_is_not_an_uneven_step():
    times = Times(np.arange(5000, dtype=np.float32) * np.float32(0.1))
    assert times.ticks(times.step())[-1] == 4999


def test_a_year_is_as_long_as_its_calendar_says():
    phases = Times(dates("2000-01-01", "YS", "360_day")).phases()
    np.testing.assert_allclose(phases, 0, atol=1e-9)
