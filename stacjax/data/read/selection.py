"""Keeping a region and some levels of a variable, before any of it is read."""

import numpy as np
import xarray as xr

from stacjax.data.config import DataConfig
from stacjax.data.read.conventions import grid_of, level_dims
from stacjax.errors import InputError


def selected(
    array: xr.DataArray, time: str | None, config: DataConfig, source: str
) -> xr.DataArray:
    """The region and levels that `config` asks for."""
    grid = grid_of(array, time)
    if grid is None:
        return array
    wanted: dict[str, np.ndarray] = {}
    if config.region:
        wanted = dict(zip(grid.dims, grid.inside(*config.region), strict=True))
        if not all(inside.any() for inside in wanted.values()):
            raise InputError(f"--data.region holds no cell of the grid {grid} in {source}.")
    for dim in level_dims(array, time, grid):
        labels = array[dim].values
        if config.levels and labels.dtype.kind in "fiu":
            same = np.isclose(labels[:, None], config.levels)
            if not same.any(0).all():
                absent = config.levels[same.any(0).argmin()]
                raise InputError(
                    f"{array.name} in {source} has no {dim} {absent:g}. "
                    f"It has: {', '.join(f'{label:g}' for label in labels)}."
                )
            wanted[dim] = same.sum(1) > 0
    # Counted cells keep their numbers, so that a forecast says where it lies.
    array = array.assign_coords({dim: array[dim].variable for dim in wanted})
    return array.isel({dim: _indexer(inside) for dim, inside in wanted.items()})


def _indexer(inside: np.ndarray) -> slice | np.ndarray:
    """A slice where one will do, which files read far faster."""
    places = np.flatnonzero(inside)
    return slice(places[0], places[-1] + 1) if np.ptp(places) + 1 == len(places) else places
