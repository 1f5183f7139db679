"""Slices from the Fire Dynamics Simulator, through `fdsreader`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from stacjax.data.files import PathLike
from stacjax.datasets.published.benchmark import Benchmark, files_in
from stacjax.errors import InputError, extra


def read_fds(folder: PathLike, quantities: Sequence[str] = (), plane: int = 0) -> Benchmark:
    """Each simulation in `folder`, at any depth, as a trajectory at even times.

    Args:
        folder: Holds each simulation's .smv and .sf files.
        quantities: Such as TEMPERATURE; by default all that the plane has.
        plane: Which of the planes with slices to take, from 0, in the order of the FDS input.
    """
    runs = [_read(path, quantities, plane) for path in files_in(folder, "*.smv")]
    steps = {float(run["time"][1]) for run in runs}
    try:
        if len(steps) > 1 or len({frozenset(run) for run in runs}) > 1:
            raise ValueError("their time steps or their quantities differ")
        xr.align(*runs, join="exact", exclude="time")
    except ValueError as error:
        raise InputError(f"The simulations in {folder} are not alike: {error}") from error
    data = xr.concat(runs, "trajectory", join="outer") if len(runs) > 1 else runs[0]
    return Benchmark(data.assign_attrs(title="Fire Dynamics Simulator slices"))


def _read(path: Path, quantities: Sequence[str], plane: int) -> xr.Dataset:
    with extra("fds"):
        import fdsreader

    # fdsreader would run, write or delete a pickle in the user's folder, so it gets one of links.
    with tempfile.TemporaryDirectory() as links:
        for file in path.parent.iterdir():
            if file.suffix != ".pickle":
                Path(links, file.name).symlink_to(file.resolve())
        try:
            flat = [s for s in fdsreader.Simulation(f"{links}/{path.name}").slices if s.orientation]
            planes = list(dict.fromkeys(map(_plane_of, flat)))
            if not 0 <= plane < len(planes):
                raise InputError(f"{path} has {len(planes)} plane(s) of slices, and no {plane}.")
            held = {s.quantity.name.upper(): s for s in flat if _plane_of(s) == planes[plane]}
            if absent := {name.upper() for name in quantities} - held.keys():
                raise InputError(f"{path} has no slice of {min(absent)}, only: {', '.join(held)}.")
            names = [name.upper() for name in quantities] or list(held)
            return xr.Dataset({n.lower().replace(" ", "_"): _field(held[n]) for n in names})
        except (OSError, ValueError, IndexError, KeyError) as error:
            raise InputError(f"Cannot read the slices of {path}: {error}") from error


def _plane_of(fds_slice: Any) -> str:  # noqa: ANN401
    """Slices at cell centres and at nodes lie half a cell apart."""
    return f"{fds_slice.extent} {fds_slice.cell_centered}"


def _field(fds_slice: Any) -> xr.DataArray:  # noqa: ANN401
    values, coords = fds_slice.to_global(masked=True, fill=np.nan, return_coordinates=True)
    if isinstance(values, tuple):  # A slice along a border has a copy from each mesh.
        values, coords = values[0], coords[0]
    # FDS writes at the first of its own steps after each multiple of the interval.
    step = float(f"{np.ptp(fds_slice.times) / (len(values) - 1):.2g}")
    times = step * np.arange(round(np.ptp(fds_slice.times) / step) + 1)
    place = np.interp(times, fds_slice.times - fds_slice.times[0], np.arange(len(values)))
    before, share = place.astype(int), place[:, None, None] % 1
    even = (1 - share) * values[before] + share * values[np.ceil(place).astype(int)]
    cols, rows = fds_slice.extent_dirs
    # A vertical plane's height is its rows.
    axes = {"time": times, "y": coords[rows].round(5), "x": coords[cols].round(5)}
    return xr.DataArray(
        even.swapaxes(1, 2).astype("f"), axes, attrs={"units": fds_slice.quantity.unit}
    )
