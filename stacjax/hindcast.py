"""Forecasts from many start times, in WeatherBench 2's layout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import netCDF4
import numpy as np
import xarray as xr
import zarr
from jaxtyping import Bool

from stacjax.data.record import Record
from stacjax.data.selection import in_span
from stacjax.data.sources import FORECAST_MARK
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError
from stacjax.files import replacing, storable

if TYPE_CHECKING:
    from stacjax.forecaster import Forecaster

LEAD = "prediction_timedelta"

Starts = Bool[np.ndarray, "trajectories time"]
"""The frames that a forecast starts from, as the last of its history."""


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


def write_hindcast(
    model: "Forecaster", record: Record, starts: Starts, horizon: int, path: Path
) -> int:
    """Write one start time after another, and return how many there were."""
    times, step = np.flatnonzero(starts.any(0)), record.schema.step
    valid = [Times(record.times.values[: time + 1][-3:]).following(step, horizon) for time in times]

    def forecast(number: int) -> xr.Dataset:
        frames = model.ahead(record, int(times[number]), valid[number])
        frames[~starts[:, times[number]]] = np.nan
        return _in_layout(record.label(frames, valid[number]), record)

    first = forecast(0)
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
    with replacing(path) as temporary, _growing(skeleton, temporary) as create:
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
        for number in range(len(times)):
            for name, array in (forecast(number) if number else first).items():
                arrays[name][number] = array.values
    return len(times)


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
