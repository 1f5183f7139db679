"""Bare arrays, from NumPy and HDF5 files. Their axes are named by the user or by their sizes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from stacjax.data.read.formats.clips import DIMS, Clip
from stacjax.data.read.formats.numbering import natural
from stacjax.data.read.formats.self_describing import open_store
from stacjax.errors import InputError

_MOST_CHANNELS = 4
_COORDINATES = {
    "t": ("time", "t", "times", "t-coordinate"),
    "y": ("y", "y-coordinate"),
    "x": ("x", "x-coordinate"),
}


def axes_of(shape: tuple[int, ...], given: str | None, where: str) -> str:
    """A letter of `DIMS` for each axis. Time leads, unless the sizes speak against it."""
    if given:
        for axes in (given, given.replace("n", ""), given.replace("n", "").replace("t", "")):
            if len(axes) == len(shape):
                return axes
    elif len(readings := _likely_axes(shape)) == 1:
        return readings[0]
    fault = f"does not fit {given}" if given else "leaves the order of its axes open"
    example = {3: "tyx or yxt", 4: "ntyx or tcyx"}.get(len(shape), "ntyxc")
    raise InputError(
        f"{where} has shape {shape}, which {fault}. Name them, such as --data.axes {example}: "
        "n counts trajectories, t times, y rows, x columns and c channels."
    )


def _likely_axes(shape: tuple[int, ...]) -> list[str]:
    if len(shape) == 3 and shape[2] > _MOST_CHANNELS:
        square_first = shape[0] == shape[1] != shape[2]  # Time may well come last.
        return [] if square_first else ["tyx"]
    usual = {2: ["yx"], 3: ["yxc"], 4: ["tyxc", "tcyx"], 5: ["ntyxc", "ntcyx"]}.get(len(shape), [])
    return [axes for axes in usual if "c" not in axes or shape[axes.index("c")] <= _MOST_CHANNELS]


def clips_of(
    load: Callable[[], Any],
    source: str,
    variable: str,
    given: str | None,
    vectors: Mapping[str, Any] | None = None,
) -> list[Clip]:
    """`load` gives an array that can be sliced. `vectors` may hold its coordinates."""
    array = load()
    if array.dtype.kind not in "fiub" or array.ndim < 2 or not array.size:
        raise InputError(f"{source} holds {array.dtype} of shape {array.shape}, and no frames.")
    axes = axes_of(array.shape, given, f"{variable} in {source}")
    sizes = dict.fromkeys(DIMS, 1) | dict(zip(axes, array.shape, strict=True))
    stored = dict(getattr(array, "attrs", {}))

    def read(trajectory: int, start: int, stop: int) -> np.ndarray:
        cuts = {"n": slice(trajectory, trajectory + 1), "t": slice(start, stop)}
        block = _decoded(load()[tuple(cuts.get(axis, slice(None)) for axis in axes)], stored)
        order = axes + "".join(axis for axis in DIMS if axis not in axes)
        block = block.reshape(*block.shape, *(len(DIMS) - len(axes)) * [1])
        return block.transpose([order.index(axis) for axis in DIMS])[0]

    coords = {
        DIMS[axis]: np.asarray(vector)
        for name, vector in (vectors or {}).items()
        for axis, names in _COORDINATES.items()
        if name.lower() in names and len(vector) == sizes[axis]
    }
    shape = sizes["t"], sizes["y"], sizes["x"], sizes["c"]
    units = stored.get("units")
    attrs = {"units": units.decode() if isinstance(units, bytes) else str(units)} if units else {}
    return [
        Clip(source, variable, shape, array.dtype, partial(read, n), "t" not in axes, coords, attrs)
        for n in range(sizes["n"])
    ]


def _decoded(block: np.ndarray, attrs: dict) -> np.ndarray:
    """Unpacked, and with NaN where a mask or a CF attribute marks a value as missing."""
    marks = [np.ravel(attrs[name]) for name in ("_FillValue", "missing_value") if name in attrs]
    missing = np.ma.getmaskarray(block) | np.isin(block, np.concatenate([[], *marks]))
    values = np.where(missing, np.nan, np.asarray(block, np.result_type(block.dtype, np.float32)))
    return values * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0)


def open_npy(path: Path, axes: str | None) -> list[Clip]:
    # Mapped anew for each read, so that the pages it has read do not stay in memory.
    load = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    return clips_of(load, path.name, "field", axes)


def open_npz(path: Path, axes: str | None) -> list[Clip]:
    with np.load(path, allow_pickle=False) as archive:
        return list(_members(dict(archive), path.name, axes))


def open_hdf5(path: Path, axes: str | None) -> list[Clip] | list[xr.Dataset]:
    with h5py.File(path) as file:
        is_netcdf = "_NCProperties" in file.attrs
    if is_netcdf:
        return [open_store(str(path))]
    with ExitStack() as on_error:
        file, names = on_error.enter_context(h5py.File(path)), list[str]()
        file.visit(names.append)
        names.sort(key=natural)
        arrays = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        clips = [replace(clip, close=file.close) for clip in _members(arrays, path.name, axes)]
        on_error.pop_all()
    return clips


def _members(arrays: dict[str, Any], source: str, axes: str | None) -> Iterator[Clip]:
    """Arrays of the same name in several groups are trajectories of one variable."""
    numeric = {name: a for name, a in arrays.items() if a.dtype.kind in "fiubM" and a.shape}
    vectors = {name: array for name, array in numeric.items() if array.ndim == 1}
    shared = {name.rpartition("/")[2]: vector for name, vector in vectors.items()}
    most = max((array.ndim for array in numeric.values()), default=0)
    if most < 2:
        raise InputError(
            f"{source} holds no array of frames. It has: {', '.join(arrays) or 'none'}."
        )
    for name, array in numeric.items():
        if array.ndim >= min(most, 3):
            group, _, leaf = name.rpartition("/")
            own = {letter: vectors.get(f"{group}/{letter}") for letter in _COORDINATES["t"]}
            near = shared | {key: vector for key, vector in own.items() if vector is not None}
            yield from clips_of(partial(arrays.get, name), source, leaf, axes, near)
