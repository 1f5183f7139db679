"""Forecasts from many start times, in WeatherBench 2's layout."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import netCDF4
import numpy as np
import xarray as xr
import zarr
from einops import rearrange
from jaxtyping import Bool, Float
from threadpoolctl import threadpool_limits

from stacjax.data.files import replacing, storable
from stacjax.data.read.selection import in_span
from stacjax.data.read.sources import FORECAST_MARK
from stacjax.data.record import Record
from stacjax.data.timeaxis import Step, Times
from stacjax.errors import InputError

if TYPE_CHECKING:
    from stacjax.fields.forecaster import Forecaster

LEAD = "prediction_timedelta"

_VALUES_A_WRITE = 2**20

Starts = Bool[np.ndarray, "trajectories time"]
"""The frames that a forecast starts from, as the last of its history."""

Forecasts = Float[np.ndarray, "starts trajectories leads rows cols channels"]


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
    reach = np.searchsorted(record.ticks, record.ticks + horizon, "right") - 1
    before = fitted.cumsum(1)
    starts &= before[:, reach] == before
    inside = np.zeros(len(record.times), bool)
    inside[in_span(record.times, *span)] = True
    if not (starts := starts & inside).any():
        raise InputError(
            f"{record.name} has no start time with {history} frames of history, in the span asked "
            "for, whose forecast stays clear of the frames used in fitting. Give later data, or "
            "add --fitted."
        )
    return starts & ((record.ticks - record.ticks[starts.any(0).argmax()]) % stride == 0)


# Between NumPy's small products, its BLAS threads would spin on the cores that JAX needs.
@threadpool_limits.wrap(1, "blas")
def write_hindcast(
    model: "Forecaster", record: Record, starts: Starts, horizon: int, path: Path
) -> int:
    """Write a few start times while the next are forecast, and return how many there were."""
    times, step = np.flatnonzero(starts.any(0)), record.schema.step
    valid = [Times(record.times.values[: time + 1][-3:]).following(step, horizon) for time in times]
    wanted = starts.T[times]
    start, trajectory = np.nonzero(wanted)
    phases = np.stack([future.phases() for future in valid])[start]
    forecasts = model.ahead(record, trajectory * len(record.times) + times[start], phases)
    shape = (record.trajectories, horizon, *record.frames.shape[1:])
    length = max(1, _VALUES_A_WRITE // math.prod(shape))
    with (
        closing(forecasts),
        replacing(path) as temporary,
        _hindcast_file(record, times, valid, temporary) as write,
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


@contextmanager
def _hindcast_file(
    record: Record, times: np.ndarray, valid: list[Times], path: Path
) -> Iterator[Callable[[int, Forecasts], None]]:
    """Lay the file out, and give a function that fills it from the start of a given number on."""
    blank = np.broadcast_to(0, (record.trajectories, len(valid[0]), *record.frames.shape[1:]))
    first = _in_layout(record.label(blank, valid[0]), record)
    skeleton = first.drop_vars(list(first)).assign_coords(
        time=("time", record.times.values[times], {"standard_name": "forecast_reference_time"}),
        valid_time=(("time", LEAD), np.stack([v.values for v in valid]), {"standard_name": "time"}),
    )
    skeleton.attrs |= {
        "title": f"STAC hindcasts: {record.title}",
        "history": FORECAST_MARK,
        "Conventions": "CF-1.8",
    }
    others = " ".join(str(name) for name in skeleton.coords if name not in skeleton.dims)
    with _growing(skeleton, path) as create:
        arrays = {
            name: create(
                str(name),
                ("time", *a.dims),
                (len(times), *a.shape),
                a.dtype,
                a.attrs | {"coordinates": others},
            )
            for name, a in first.items()
        }
        # Labelling is slow, so several starts take it at once, as one forecast with numbered leads.
        numbered = replace(record, schema=replace(record.schema, step=Step(1, "plain")))

        def write(start: int, forecasts: Forecasts) -> None:
            frames = rearrange(forecasts, "s n t r c v -> n (s t) r c v")
            labelled = numbered.label(frames, Times(np.arange(frames.shape[1])))
            for name, array in _in_layout(labelled, record).items():
                values = rearrange(array.values, "(s t) ... -> s t ...", s=len(forecasts))
                arrays[name][start : start + len(forecasts)] = values

        yield write


def _in_layout(forecast: xr.Dataset, record: Record) -> xr.Dataset:
    """Leads first; on a sphere, longitude and then latitude last, both rising."""
    (time,) = forecast["lead_time"].dims
    forecast = forecast.swap_dims({time: "lead_time"}).drop_vars(
        [time, "time", "valid_time", "step"], errors="ignore"
    )
    forecast = forecast.rename(lead_time=LEAD)
    forecast[LEAD].attrs["standard_name"] = "forecast_period"
    dims = next(iter(record.origins.values())).piece.grid.dims
    if record.schema.grid.spherical:
        forecast = forecast.rename(dict(zip(dims, ("latitude", "longitude"), strict=True)))
        dims = "longitude", "latitude"
        forecast = forecast.sortby(list(dims))
        for dim, units in zip(dims, ("degrees_east", "degrees_north"), strict=True):
            forecast[dim].attrs |= {"standard_name": dim, "units": units}
    return storable(forecast.transpose(LEAD, ..., *dims))


@contextmanager
def _growing(skeleton: xr.Dataset, path: Path) -> Iterator[Callable[..., Any]]:
    """Write the coordinates, and give a function that adds an array to fill, a start a chunk."""
    if path.suffix.lower() == ".zarr":
        skeleton.to_zarr(path, zarr_format=2, consolidated=False)
        group = zarr.open_group(path)

        def in_zarr(
            name: str, dims: tuple, shape: tuple, dtype: np.dtype, attrs: dict
        ) -> zarr.Array:
            plain = {key: np.asarray(value).tolist() for key, value in attrs.items()}
            return group.create_array(
                name,
                shape=shape,
                dtype=dtype,
                chunks=(1, *shape[1:]),
                fill_value=np.nan,
                attributes=plain | {"_ARRAY_DIMENSIONS": list(dims)},
            )

        yield in_zarr
        zarr.consolidate_metadata(path)
        return
    skeleton.to_netcdf(path, engine="netcdf4")
    with netCDF4.Dataset(path, "a") as file:

        def in_netcdf(
            name: str, dims: tuple, shape: tuple, dtype: np.dtype, attrs: dict
        ) -> netCDF4.Variable:
            for dim, size in zip(dims, shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(name, dtype, dims, fill_value=np.nan)
            variable.setncatts(attrs)
            return variable

        yield in_netcdf
