"""From a model's arrays back to labelled ones, arranged as the user's files are."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr
from jaxtyping import Float

from stacjax.data.timeaxis import Times
from stacjax.data.units import Conversion

Block = Float[np.ndarray, "trajectories time rows cols channels"]
Order = dict[str, np.ndarray]
"""For each dimension, the indices that put a file's entries in the model's order."""

# Attributes that describe the input's values or storage, and would be false of a forecast.
_STALE = re.compile(r"actual_range|valid_(range|min|max)|bounds|GRIB_.*|(least_sig|precision).*")


@dataclass(frozen=True)
class Template:
    """How a file arranges and labels one variable. It needs no open file."""

    frame: xr.DataArray
    """One frame of one trajectory, for its dimensions, coordinates and attributes."""
    time: str
    trajectory: str | None
    trajectory_coords: list[xr.DataArray]
    grid_dims: tuple[str, str]
    grid_order: Order
    level_order: Order
    conversion: Conversion
    """From the file's units to the model's."""
    dtype: np.dtype

    @property
    def shared_dims(self) -> list[str]:
        """The dimensions that every variable has: all but the levels."""
        return [dim for dim in (self.trajectory, self.time, *self.grid_order) if dim]

    def label(self, values: Block, times: Times, first: "Template") -> xr.DataArray:
        """New frames in the file's order and units, without its packing.

        Variables may come from files that differ, so all take the grid and names of `first`.
        """
        values = values if self.trajectory else values[0]
        levels = [len(indices) for indices in self.level_order.values()]
        values = self.conversion.inverse().apply(values.astype(self.dtype))
        variable = xr.Variable(
            [*first.shared_dims, *self.level_order], values.reshape(*values.shape[:-1], *levels)
        )
        order = first.grid_order | self.level_order
        variable = reordered(variable, {dim: np.argsort(indices) for dim, indices in order.items()})
        names = dict(zip(self.shared_dims, first.shared_dims, strict=True))
        variable = variable.transpose(*(names.get(str(dim), dim) for dim in self.frame.dims))
        attrs = _still_true(self.frame.attrs)
        return xr.DataArray(variable, self._coords(times, first), name=self.frame.name, attrs=attrs)

    def _coords(self, times: Times, first: "Template") -> dict:
        own = [c for c in self.frame.coords.values() if set(c.dims) <= set(self.level_order)]
        of_grid = [
            c
            for c in first.frame.coords.values()
            if set(c.dims) & set(first.grid_order)
            and not set(c.dims) & {first.time, first.trajectory}
        ]
        kept = (*own, *of_grid, *first.trajectory_coords)
        coords = {c.name: (c.dims, c.values, _still_true(c.attrs)) for c in kept}
        time = (first.time, times.values, _still_true(first.frame[first.time].attrs))
        return coords | {first.time: time}


def reordered(variable: xr.Variable, order: Order) -> xr.Variable:
    """The variable at these indices. It is not copied along a dimension that is in order."""
    return variable.isel({dim: i for dim, i in order.items() if (i != np.arange(len(i))).any()})


def _still_true(attrs: dict) -> dict:
    return {key: value for key, value in attrs.items() if not _STALE.fullmatch(str(key))}
