"""Keeping a span of time, a region and some levels of a variable, before any of it is read."""

import numpy as np
import pandas as pd
import xarray as xr

from stacjax.data.config import DataConfig
from stacjax.data.read.axes import grid_of, trajectory_dim
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError


def in_span(times: Times, start: str | None, end: str | None) -> slice:
    """The ordered `times` from `start` to `end`, both included. 2020-03 means all of March."""
    try:
        ends = [end if end is None or times.dated else float(end) for end in (start, end)]
        index = times.as_array().indexes["time"] if times.dated else pd.Index(times.numbers)
        return index.slice_indexer(*ends)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot find the times from {start or 'the first'} to {end or 'the last'}. Write them "
            f"like the data's, such as {times.label(0)}."
        ) from error


def selected(
    array: xr.DataArray, time: str | None, config: DataConfig, source: str
) -> xr.DataArray:
    """The region and levels that `config` asks for."""
    grid = grid_of(array, time)
    if grid is None:
        return array
    wanted: dict[str, np.ndarray] = {}
    if config.region:
        low, high, west, east = config.region
        rows, cols = np.array(grid.rows), np.array(grid.cols)
        wanted[grid.dims[0]] = (rows >= min(low, high)) & (rows <= max(low, high))
        wanted[grid.dims[1]] = (cols >= west) & (cols <= east)
        if grid.spherical:
            wanted[grid.dims[1]] = (east - west >= 360) | (
                (cols - west) % 360 <= (east - west) % 360
            )
        if not all(inside.any() for inside in wanted.values()):
            raise InputError(f"--data.region holds no cell of the grid {grid} in {source}.")
    for dim in set(array.dims) - {time, trajectory_dim(array), "expver", *grid.dims}:
        labels = array[dim].values
        if config.levels and labels.dtype.kind in "fiu":
            same = np.isclose(labels[:, None], config.levels)
            if not same.any(0).all():
                absent = config.levels[same.any(0).argmin()]
                raise InputError(
                    f"{array.name} in {source} has no {dim} {absent:g}. "
                    f"It has: {', '.join(f'{label:g}' for label in labels)}."
                )
            wanted[str(dim)] = same.sum(1) > 0
    # Counted cells keep their numbers, so that a forecast says where it lies.
    array = array.assign_coords({dim: array[dim].variable for dim in wanted})
    return array.isel({dim: _indexer(inside) for dim, inside in wanted.items()})


def _indexer(inside: np.ndarray) -> slice | np.ndarray:
    """A slice where one will do, which files read far faster."""
    places = np.flatnonzero(inside)
    return slice(places[0], places[-1] + 1) if np.ptp(places) + 1 == len(places) else places
