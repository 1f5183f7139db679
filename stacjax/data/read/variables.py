"""The variables that the opened files hold, and which of them to use."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import xarray as xr

from stacjax.data.config import DataConfig
from stacjax.data.grid import Grid
from stacjax.data.read.conventions import (
    grid_of,
    level_dims,
    times_of,
    trajectory_dim,
    with_time_axis,
)
from stacjax.data.read.selection import selected
from stacjax.data.read.sources import Source
from stacjax.data.schema import Variable
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError

_VERTICAL = re.compile("lev|depth|height|isobaric|pressure|altitude")


@dataclass(frozen=True)
class FileVariable:
    """One variable of one file, not yet read. `time` is None for a static field."""

    source: str
    array: xr.DataArray
    time: str | None
    stored_grid: Grid
    coarsen_to: tuple[int, int] | None

    def __str__(self) -> str:
        return f"{self.array.name} in {self.source}"

    @cached_property
    def grid(self) -> Grid:
        return self.stored_grid.coarsened(self.coarsen_to or self.stored_grid.shape)

    @cached_property
    def times(self) -> Times:
        return times_of(self.array, str(self.time), self.source)

    @property
    def trajectory(self) -> str | None:
        return trajectory_dim(self.array)

    @property
    def trajectories(self) -> int:
        return self.array.sizes.get(self.trajectory, 1)

    @property
    def units(self) -> str:
        return str(self.array.attrs.get("units", ""))

    @property
    def dtype(self) -> np.dtype:
        """Single precision, unless the values are stored in double."""
        stored = np.dtype(self.array.encoding.get("dtype", self.array.dtype))
        return np.dtype(np.float64 if stored == np.float64 else np.float32)

    def describe(self, forecast: bool) -> Variable:
        levels = {
            dim: tuple(map(_level_name, self.array[dim].values.tolist()))
            for dim in level_dims(self.array, self.time, self.grid)
        }
        taken_at = {
            str(name): float(f"{coord.item():g}")
            for name, coord in self.array.coords.items()
            if coord.ndim == 0 and coord.dtype.kind in "fiu" and _VERTICAL.search(str(name).lower())
        }
        return Variable(str(self.array.name), self.units, levels, forecast, taken_at)

    def load(self, frames: slice, trajectories: slice) -> xr.DataArray:
        """Some frames in memory, in the file's own order, coarsened if that was asked for."""
        try:
            cuts = {self.time: frames, self.trajectory: trajectories}
            block = self.array.isel({dim: cut for dim, cut in cuts.items() if dim}).compute()
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot read {self}: {error}") from error
        if "expver" in block.dims:  # Final and preliminary ERA5, each filling the other's gaps.
            versions = [block.isel(expver=i, drop=True) for i in range(block.sizes["expver"])]
            block = reduce(xr.DataArray.fillna, versions)
        return block if self.grid == self.stored_grid else self._coarsened(block)

    def first_frame(self) -> xr.DataArray:
        return self.load(slice(0, 1), slice(0, 1))

    def _coarsened(self, block: xr.DataArray) -> xr.DataArray:
        dims = list(self.grid.dims)
        coarse = xr.apply_ufunc(
            lambda values: self.stored_grid.average_to(self.grid, values),
            block,
            input_core_dims=[dims],
            output_core_dims=[dims],
            exclude_dims=set(dims),
            keep_attrs=True,
        )
        centres = zip(dims, (self.grid.rows, self.grid.cols), strict=True)
        coords = {dim: (dim, np.array(values), block[dim].attrs) for dim, values in centres}
        return coarse.assign_coords(coords).transpose(*block.dims)


class VariableIndex:
    """Every numeric variable on a grid, by name. Making it reads coordinates, but no frames.

    Attributes:
        name: What to call the data in messages.
        dynamic: Each variable that has a time axis, once for each file that holds it.
        static: Each variable that has none, from the first file that holds it.
    """

    def __init__(
        self, sources: list[Source], config: DataConfig, named: Sequence[str] | None
    ) -> None:
        """Only the `named` variables, if any are, must have the region and levels asked for."""
        first, more = sources[0].name, len({source.name for source in sources}) - 1
        self.name = f"{first} (with {more} more)" if more else first
        self.dynamic: dict[str, list[FileVariable]] = {}
        self.static: dict[str, FileVariable] = {}
        self._sources = sources
        for source in sources:
            for name, array, time in _arrays(source.dataset):
                if named is None or name in (*named, *config.inputs, *config.static):
                    array = selected(array, time, config, source.name)
                if grid := grid_of(array, time):
                    variable = FileVariable(source.name, array, time, grid, config.coarsen_to)
                    if time:
                        self.dynamic.setdefault(name, []).append(variable)
                    # ERA5's invariant fields come with a time axis of one frame.
                    if array.sizes.get(time, 1) == 1:
                        self.static.setdefault(name, variable)

    def require_dynamic(self, names: Sequence[str]) -> None:
        """Refuse data that has no variable over time and a grid, or lacks one of these."""
        if not self.dynamic:
            dims = ", ".join(map(str, self._sources[0].dataset.dims)) or "none"
            timed = any(with_time_axis(source.dataset)[1] for source in self._sources)
            lack = "numeric variable over time and two grid axes" if timed else "time axis"
            raise InputError(
                f"{self.name} has no {lack}; its dimensions are: {dims}. stacjax needs a dimension "
                "of dates, or one named time, and two more for the grid."
            )
        for name in names:
            if name not in self.dynamic:
                raise InputError(
                    f"{self.name} has no variable {name} over time and a grid. "
                    f"It has: {', '.join(self.dynamic)}."
                )

    def choose(self, outputs: Sequence[str] | None, config: DataConfig) -> tuple[Variable, ...]:
        """The variables to forecast, by default all that have no other use; then the inputs."""
        if outputs is None:
            outputs = [name for name in self.dynamic if name not in config.inputs + config.static]
        names = list(dict.fromkeys([*outputs, *config.inputs]))
        self.require_dynamic(names)
        if not outputs:
            raise InputError("No variable is left to forecast. Name one with --variables.")
        return tuple(self.dynamic[name][0].describe(forecast=name in outputs) for name in names)

    def static_field(self, name: str) -> FileVariable:
        if name not in self.static:
            raise InputError(
                f"{self.name} has no static field {name}. "
                f"It has: {', '.join(self.static) or 'none'}."
            )
        return self.static[name]


def _arrays(dataset: xr.Dataset) -> Iterator[tuple[str, xr.DataArray, str | None]]:
    """Each variable's name, array and time axis. CF's cell bounds and projections are no data."""
    dataset, time = with_time_axis(dataset)
    for name in {array.attrs.get("grid_mapping") for array in dataset.values()} & set(dataset):
        projection = dataset[name].isel({time: 0}, drop=True, missing_dims="ignore")
        dataset = dataset.assign_coords({name: projection})
    bounds = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
    for name, array in dataset.data_vars.items():
        if name not in bounds and not str(name).endswith(("_bnds", "_bounds")):
            yield str(name), array, time if time in array.dims else None


def _level_name(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)
