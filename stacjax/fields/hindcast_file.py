"""A NetCDF file or Zarr store of hindcasts in WeatherBench 2's layout, filled in as they come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
import zarr
from einops import rearrange
from jaxtyping import Float

from stacjax.data.files import storable
from stacjax.data.read.sources import FORECAST_MARK
from stacjax.data.record import Record
from stacjax.data.timeaxis import Step, Times

LEAD = "prediction_timedelta"

Forecasts = Float[np.ndarray, "starts trajectories leads rows cols channels"]


@contextmanager
def hindcast_file(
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
    dims = record.grid_dims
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
