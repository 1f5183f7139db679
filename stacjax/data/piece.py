"""One variable of one file, mapped to and from the channels-last layout that models see."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import xarray as xr
from einops import rearrange
from jaxtyping import Float

from stacjax.data.grid import Grid
from stacjax.data.read.axes import times_of, trajectory_dim
from stacjax.data.schema import Variable
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError

Block = Float[np.ndarray, "trajectories time rows cols channels"]

# Attributes that describe the input's values or storage, and would be false of a forecast.
_STALE = re.compile(r"actual_range|valid_(range|min|max)|bounds|GRIB_.*|(least_sig|precision).*")
_UNWRITTEN = 9.9e36  # NetCDF's default fill, which a file need not declare, lies just above.
_VERTICAL = re.compile("lev|depth|height|isobaric|pressure|altitude")
_SPELLINGS = {
    "K": r"(deg(rees?)?)?(k|kelvins?)",
    "degC": r"(deg(rees?)?|°)?(c|celsius)",
    "m/s": r"m/s|ms(\*\*|\^)?-1",
}


@dataclass(frozen=True)
class Piece:
    """A lazily read variable. `time` is None for a static field."""

    source: str
    array: xr.DataArray
    time: str | None
    stored_grid: Grid
    coarsen_to: tuple[int, int] | None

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
    def dtype(self) -> np.dtype:
        """Single precision, unless the values are stored in double."""
        stored = np.dtype(self.array.encoding.get("dtype", self.array.dtype))
        return np.dtype(np.float64 if stored == np.float64 else np.float32)

    def describe(self, forecast: bool) -> Variable:
        known = (self.time, self.trajectory, "expver", *self.grid.dims)
        levels = {
            str(dim): tuple(f"{v:g}" if isinstance(v, float) else str(v) for v in labels.tolist())
            for dim in self.array.dims
            if dim not in known
            for labels in [self.array[dim].values]
        }
        units = str(self.array.attrs.get("units", ""))
        taken_at = {
            str(name): float(f"{coord.item():g}")
            for name, coord in self.array.coords.items()
            if coord.ndim == 0 and coord.dtype.kind in "fiu" and _VERTICAL.search(str(name).lower())
        }
        return Variable(str(self.array.name), units, levels, forecast, taken_at)

    def aligned(self, variable: Variable, grid: Grid) -> "Alignment":
        """How this piece maps to the expected variable and grid; raises if it cannot."""
        own = self.describe(variable.forecast)
        where = f"{own.name} in {self.source}"
        if own.units and variable.units and _standard(own.units) != _standard(variable.units):
            raise InputError(
                f"{where} is in {own.units}, but {variable.units} is expected. Convert it first."
            )
        if _sets(own.levels) != _sets(variable.levels):
            raise InputError(
                f"{where} has levels {own.levels or 'none'}, but {variable.levels or 'none'} are "
                "expected. Select the same ones."
            )
        for name, level in own.taken_at.items():
            if (expected := variable.taken_at.get(name, level)) != level:
                raise InputError(f"{where} is at {name} {level:g}, but {expected:g} is expected.")
        ours = self.grid
        if ours.corners and grid.corners and not np.allclose(ours.corners, grid.corners, atol=1e-3):
            raise InputError(
                f"{where} has its corners at {ours.corners}, but {grid.corners} are expected. "
                "Give the same region, in the same order."
            )
        if ours.dims == grid.dims[::-1]:
            ours = replace(ours, dims=grid.dims, rows=ours.cols, cols=ours.rows)
        order = ours.order_like(grid)
        if order is None:
            raise InputError(
                f"{where} has the grid {ours}, but {grid} is expected. Regrid it first."
            )
        indices = dict(zip(ours.dims, order, strict=True))
        for dim, labels in variable.levels.items():
            indices[dim] = np.array([own.levels[dim].index(label) for label in labels])
        return Alignment(self, indices)

    def load(self, frames: slice, trajectories: slice = slice(None)) -> xr.DataArray:
        """Some frames in memory, in the file's own order, coarsened if that was asked for."""
        try:
            cuts = {self.time: frames, self.trajectory: trajectories}
            block = self.array.isel({dim: cut for dim, cut in cuts.items() if dim}).compute()
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot read {self.array.name} in {self.source}: {error}") from error
        if "expver" in block.dims:  # Final and preliminary ERA5, each filling the other's gaps.
            versions = [block.isel(expver=i, drop=True) for i in range(block.sizes["expver"])]
            block = reduce(xr.DataArray.fillna, versions)
        if self.grid == self.stored_grid:
            return block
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


class Alignment:
    """A piece, and the indices that put its rows, columns and levels in the expected order."""

    def __init__(self, piece: Piece, indices: dict[str, np.ndarray]) -> None:
        self.piece = piece
        self._dims = [d for d in (piece.trajectory, piece.time, *indices) if d]
        self._shared = self._dims[: len(self._dims) - len(indices) + 2]  # All but the levels.
        self._indices = {d: i for d, i in indices.items() if (i != np.arange(len(i))).any()}

    def read(self, frames: slice, trajectories: slice = slice(None)) -> Block:
        """Frames in the expected layout. Anything that is not finite becomes NaN."""
        block = (
            self.piece.load(frames, trajectories)
            .variable.isel(self._indices)
            .transpose(*self._dims)
        )
        values = block.values.astype(self.piece.dtype)
        values = values if self.piece.trajectory else values[None]
        values = values if self.piece.time else values[:, None]
        values[np.abs(values) > _UNWRITTEN] = np.nan
        return rearrange(values, "n t r c ... -> n t r c (...)")

    @cached_property
    def template(self) -> xr.DataArray:
        """One frame of one trajectory, for its labels."""
        return self.piece.load(slice(0, 1), slice(0, 1))

    @cached_property
    def members(self) -> dict:
        """The coordinates that tell the trajectories apart."""
        coords = self.piece.array.coords.items()
        return {n: c.compute() for n, c in coords if c.dims == (self.piece.trajectory,)}

    def label(self, values: Block, times: Times, first: "Alignment") -> xr.DataArray:
        """Undo `read` for new frames, without the file's packing.

        Variables may come from files that differ, so all take their grid and times from `first`.
        """
        own, time = self.template, str(first.piece.time)
        names = dict(zip(self._shared, first._shared, strict=True))
        sizes = {**own.sizes, self.piece.time: len(times), self.piece.trajectory: len(values)}
        shape = [sizes[dim] for dim in self._dims]
        indices = {dim: index for dim, index in self._indices.items() if dim not in names}
        indices |= {dim: index for dim, index in first._indices.items() if dim in first._shared}
        variable = xr.Variable(
            [names.get(dim, dim) for dim in self._dims],
            values.reshape(shape).astype(self.piece.dtype),
        )
        variable = variable.isel({dim: np.argsort(index) for dim, index in indices.items()})
        sources = [c for c in own.coords.values() if not set(c.dims) & set(names)]
        sources += [c for c in first.template.coords.values() if set(c.dims) & set(first._shared)]
        members = first.piece.trajectory
        sources = [c for c in sources if not {time, members} & set(c.dims)]
        sources += first.members.values()
        coords = {c.name: (c.dims, c.values, _fresh(c.attrs)) for c in sources}
        coords[time] = ((time,), times.values, _fresh(first.template[time].attrs))
        variable = variable.transpose(*(names.get(str(dim), dim) for dim in own.dims))
        return xr.DataArray(variable, coords, name=own.name, attrs=_fresh(own.attrs))


def _standard(units: str) -> str:
    bare = re.sub(r"[\s_]", "", units.lower())
    return next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, bare)), units)


def _sets(levels: dict[str, tuple[str, ...]]) -> dict[str, set[str]]:
    return {dim: set(labels) for dim, labels in levels.items()}


def _fresh(attrs: dict) -> dict:
    return {key: value for key, value in attrs.items() if not _STALE.fullmatch(str(key))}
