"""Which dimension of a dataset is time, which two are the grid, and what the others mean."""

from collections.abc import Hashable, Iterable

import numpy as np
import xarray as xr

from stacjax.data.grid import Grid
from stacjax.data.schema import ENSEMBLE_NAMES
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError

_TRAJECTORY_NAMES = ENSEMBLE_NAMES | {"trajectory", "clip", "sample", "run", "event", "simulation"}
_TRAJECTORY_NAMES |= {"traj", "sim", "case", "video", "episode", "batch"}
_TIME_NAMES = ("time", "valid_time", "t", "frame", "step")


def with_time_axis(dataset: xr.Dataset) -> tuple[xr.Dataset, str | None]:
    """The dataset with its times as a dimension, and that dimension's name if there is one."""
    dated = [n for n, v in dataset.variables.items() if v.ndim <= 1 and v.size and _is_dated(v)]
    # A dimension's own coordinate comes first, and a valid time before other dates.
    dated.sort(key=lambda name: (name not in dataset.dims, name != "valid_time"))
    series = [n for n in dated if dataset[n].ndim == 1 and not trajectory_dim(dataset[n])]
    if series:
        time, (along,) = str(series[0]), dataset[series[0]].dims
        return dataset if along == time else dataset.swap_dims({along: time}), time
    for name in _TIME_NAMES:
        if dim := _named(dataset.dims, {name}):
            return dataset, dim
    if dim := _named((name for name in dated if not dataset[name].ndim), set(_TIME_NAMES)):
        return dataset.set_coords(dim).expand_dims(dim), dim
    return dataset, None


def times_of(array: xr.DataArray, dim: str, source: str) -> Times:
    """The array's time coordinate, checked to be usable."""
    values = array[dim].values
    if not values.size:
        raise InputError(f"{source} has no frames: its time axis, {dim}, is empty.")
    times = Times(values)
    if not (times.dated or values.dtype.kind in "mfiu") or not np.isfinite(times.numbers).all():
        raise InputError(
            f"The time axis {dim} of {source} must hold only dates or only numbers, "
            "with no time zone."
        )
    return times


def trajectory_dim(array: xr.DataArray) -> str | None:
    """The dimension that counts ensemble members or separate runs."""
    return _named(array.dims, _TRAJECTORY_NAMES)


def grid_of(array: xr.DataArray, time: str | None) -> Grid | None:
    """Latitude and longitude, or else y and x, or else the last two free dimensions."""
    free = _free_dims(array, time)
    if len(free) < 2 or array.dtype.kind not in "fiub":
        return None
    lat = _geographic(array, free, {"lat", "latitude"}, "north")
    lon = _geographic(array, free, {"lon", "long", "longitude"}, "east")
    rows, cols = lat or _named(free, {"y"}), lon or _named(free, {"x"})
    dims = (rows, cols) if rows and cols else (free[-2], free[-1])
    if empty := [dim for dim in dims if not array.sizes[dim]]:
        raise InputError(
            f"{array.name} has no cells along {empty[0]}. Was it sliced the wrong way?"
        )
    y, x = (
        array[d].values.astype(float) if array[d].dtype.kind in "fiu" else np.arange(array.sizes[d])
        for d in dims
    )
    spherical = bool(lat and lon and lat in array.coords and np.abs(y).max() <= 90.001)
    return Grid(dims, tuple(y.tolist()), tuple(x.tolist()), spherical, _corners(array, dims))


def level_dims(array: xr.DataArray, time: str | None, grid: Grid) -> list[str]:
    """The dimensions left over, such as pressure levels, which become channels."""
    return [dim for dim in _free_dims(array, time) if dim not in grid.dims]


def _free_dims(array: xr.DataArray, time: str | None) -> list[str]:
    return [str(dim) for dim in array.dims if dim not in (time, trajectory_dim(array), "expver")]


def _corners(array: xr.DataArray, dims: tuple[str, str]) -> tuple[float, ...]:
    """Where a grid lies that has no coordinates of its own, only maps of latitude and longitude."""
    if set(dims) <= set(array.coords):
        return ()
    maps = [c for n, c in sorted(array.coords.items()) if set(c.dims) == set(dims) and _is_place(n)]
    corners = tuple(round(float(c.values.flat[i]), 4) for c in maps for i in (0, -1))
    return corners if np.isfinite(corners).all() else ()


def _is_place(name: Hashable) -> bool:
    return "lat" in str(name).lower() or "lon" in str(name).lower()


def _is_dated(variable: xr.Variable) -> bool:
    return variable.dtype.kind in "MO" and Times(variable.values.ravel()).dated


def _named(dims: Iterable[Hashable], names: set[str]) -> str | None:
    return next((str(dim) for dim in dims if str(dim).lower() in names), None)


def _geographic(array: xr.DataArray, dims: list[str], names: set[str], way: str) -> str | None:
    by_units = (d for d in dims if str(array[d].attrs.get("units")).lower().endswith(way))
    return _named(dims, names) or next(by_units, None)
