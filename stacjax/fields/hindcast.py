"""Forecasts from many start times."""

import math
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from jaxtyping import Bool
from threadpoolctl import threadpool_limits

from stacjax.data.files import replacing
from stacjax.data.record import Record
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError
from stacjax.fields.hindcast_file import hindcast_file

_VALUES_A_WRITE = 2**20

Starts = Bool[np.ndarray, "trajectories time"]
"""The frames that a forecast starts from, as the last of its history."""

Forecast = Callable[[np.ndarray, np.ndarray], Generator[np.ndarray, None, None]]
"""From the last known frame of each forecast, and the phases of its leads, to its values."""


def hindcast_starts(
    record: Record,
    history: int,
    horizon: int,
    fitted: Starts,
    span: tuple[str | None, str | None],
    stride: int,
) -> Starts:
    """Every `stride`th start in `span` with a whole history, that forecasts no `fitted` frame."""
    starts = np.zeros(record.usable.shape, bool)
    starts.flat[record.windows(history, 0) + history - 1] = True
    reach = np.searchsorted(record.step_numbers, record.step_numbers + horizon, "right") - 1
    before = fitted.cumsum(1)
    starts &= before[:, reach] == before
    inside = np.zeros(len(record.times), bool)
    inside[record.times.between(*span)] = True
    if not (starts := starts & inside).any():
        raise InputError(
            f"{record.name} has no start time with {history} frames of history, in the span asked "
            "for, whose forecast stays clear of the frames used in fitting. Give later data, or "
            "add --fitted."
        )
    first = record.step_numbers[starts.any(0).argmax()]
    return starts & ((record.step_numbers - first) % stride == 0)


# Between NumPy's small products, its BLAS threads would spin on the cores that JAX needs.
@threadpool_limits.wrap(1, "blas")
def write_hindcast(
    forecast: Forecast, record: Record, starts: Starts, horizon: int, path: Path
) -> int:
    """Write a few start times while the next are forecast, and return how many there were."""
    times, step = np.flatnonzero(starts.any(0)), record.schema.step
    valid = [Times(record.times.values[: time + 1][-3:]).following(step, horizon) for time in times]
    wanted = starts.T[times]
    start, trajectory = np.nonzero(wanted)
    phases = np.stack([future.phases() for future in valid])[start]
    forecasts = forecast(trajectory * len(record.times) + times[start], phases)
    shape = (record.trajectories, horizon, *record.frames.shape[1:])
    length = max(1, _VALUES_A_WRITE // math.prod(shape))
    with (
        closing(forecasts),
        replacing(path) as temporary,
        hindcast_file(record, times, valid, temporary) as write,
        ThreadPoolExecutor(1) as writer,
    ):
        written = writer.submit(lambda: None)
        for first in range(0, len(times), length):
            block = wanted[first : first + length]
            frames = np.full((len(block), *shape), np.nan, record.frames.dtype)
            for place in np.argwhere(block):
                frames[*place] = next(forecasts)
            written.result()
            written = writer.submit(write, first, frames)
        written.result()
    return len(times)
