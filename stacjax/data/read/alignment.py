"""Reading a file's variable in the order and the units that a model expects."""

from dataclasses import dataclass, replace

import numpy as np
from einops import rearrange

from stacjax.data.grid import Grid
from stacjax.data.labels import Block, Order, Template, reordered
from stacjax.data.read.variables import FileVariable
from stacjax.data.schema import Variable
from stacjax.data.units import Conversion, find_conversion
from stacjax.errors import InputError

_UNWRITTEN = 9.9e36  # NetCDF's default fill, which a file need not declare, lies just above.


@dataclass(frozen=True)
class AlignedVariable:
    """A file's variable, and what turns its cells, levels and units into the model's."""

    file: FileVariable
    grid_order: Order
    level_order: Order
    conversion: Conversion

    def read(self, frames: slice = slice(None), trajectories: slice = slice(None)) -> Block:
        """Frames in the model's layout. Anything that is not finite becomes NaN."""
        file, order = self.file, self.grid_order | self.level_order
        leading = [dim for dim in (file.trajectory, file.time) if dim]
        block = reordered(file.load(frames, trajectories).variable, order)
        values = block.transpose(*leading, *order).values.astype(file.dtype)
        values = values if file.trajectory else values[None]
        values = values if file.time else values[:, None]
        values[np.abs(values) > _UNWRITTEN] = np.nan
        return rearrange(self.conversion.apply(values), "n t r c ... -> n t r c (...)")

    def template(self) -> Template:
        """What it takes to undo `read` for a forecast, once the file is closed."""
        file = self.file
        return Template(
            frame=file.first_frame(),
            time=str(file.time),
            trajectory=file.trajectory,
            trajectory_coords=[
                c.compute() for c in file.array.coords.values() if c.dims == (file.trajectory,)
            ],
            grid_dims=file.grid.dims,
            grid_order=self.grid_order,
            level_order=self.level_order,
            conversion=self.conversion,
            dtype=file.dtype,
        )


def align(files: list[FileVariable], expected: Variable, grid: Grid) -> list[AlignedVariable]:
    """Match each file of one variable to what is expected. Raises if one cannot be matched."""
    aligned = []
    for file in files:
        samples = map(FileVariable.first_frame, (files[0], file))
        conversion = find_conversion(file.units, expected.units, str(file), samples)
        levels = _level_order(file, expected)
        aligned.append(AlignedVariable(file, _grid_order(file, grid), levels, conversion))
    return aligned


def _level_order(file: FileVariable, expected: Variable) -> Order:
    own = file.describe(expected.forecast)
    if _as_sets(own.levels) != _as_sets(expected.levels):
        raise InputError(
            f"{file} has levels {own.levels or 'none'}, but {expected.levels or 'none'} are "
            "expected. Select the same ones."
        )
    for name, level in own.taken_at.items():
        if (wanted := expected.taken_at.get(name, level)) != level:
            raise InputError(f"{file} is at {name} {level:g}, but {wanted:g} is expected.")
    return {
        dim: np.array([own.levels[dim].index(label) for label in labels])
        for dim, labels in expected.levels.items()
    }


def _grid_order(file: FileVariable, grid: Grid) -> Order:
    own = file.grid
    if own.corners and grid.corners and not np.allclose(own.corners, grid.corners, atol=1e-3):
        raise InputError(
            f"{file} has its corners at {own.corners}, but {grid.corners} are expected. "
            "Give the same region, in the same order."
        )
    if own.dims == grid.dims[::-1]:
        own = replace(own, dims=grid.dims, rows=own.cols, cols=own.rows)
    order = own.order_like(grid)
    if order is None:
        raise InputError(f"{file} has the grid {own}, but {grid} is expected. Regrid it first.")
    return dict(zip(own.dims, order, strict=True))


def _as_sets(levels: dict[str, tuple[str, ...]]) -> dict[str, set[str]]:
    return {dim: set(labels) for dim, labels in levels.items()}
