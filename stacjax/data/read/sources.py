"""From whatever the user passed to lazily opened datasets."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from stacjax.data.read.formats.arrays import clips_of, is_netcdf4, open_hdf5, open_npy, open_npz
from stacjax.data.read.formats.clips import Clip, as_dataset, in_sequence
from stacjax.data.read.formats.labelled import is_zarr, open_grib, open_store
from stacjax.data.read.formats.numbering import frame_times, natural
from stacjax.data.read.formats.pictures import open_image, open_video
from stacjax.errors import InputError
from stacjax.terminal import console

Item = xr.Dataset | xr.DataArray | np.ndarray | str | os.PathLike[str]
Data = Item | Sequence[Item]
Reader = Callable[[Path, str | None, ExitStack], list[Clip]]

FORECAST_MARK = "forecast by stacjax"
"""The `history` attribute of every forecast."""

_KINDS = "NetCDF, Zarr, GRIB, HDF5, NumPy, video or image"
_NETCDF, _GRIB = {".nc", ".nc4", ".cdf", ".netcdf"}, {".grib", ".grb", ".grib2", ".grb2", ".grib1"}
_UNLABELLED: dict[str, Reader] = {
    ".npy": open_npy,
    ".npz": open_npz,
    **dict.fromkeys([".h5", ".hdf5", ".he5"], open_hdf5),
    **dict.fromkeys([".avi", ".mp4", ".mov", ".mkv", ".webm", ".mpg", ".mpeg"], open_video),
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"], open_image),
}


class Source(NamedTuple):
    """One opened file or store, and what to call it in messages."""

    name: str
    dataset: xr.Dataset


@contextmanager
def open_sources(data: Data, axes: str | None = None) -> Iterator[list[Source]]:
    """Open arrays, files, folders, globs and Zarr URLs; close them afterwards."""
    with ExitStack() as stack:
        sources: list[Source] = []
        clips: list[tuple[Path, Clip]] = []
        for item in data if isinstance(data, list | tuple) else [data]:
            if isinstance(item, xr.DataArray):
                item = item.to_dataset(name="field" if item.name is None else item.name)
            if isinstance(item, xr.Dataset):
                name = f"dataset {len(sources) + 1}" if sources else "the dataset"
                sources.append(Source(name, item))
            elif isinstance(item, np.ndarray):
                clips += [(Path(), c) for c in clips_of(item.view, "the array", "field", axes)]
            elif isinstance(item, str | os.PathLike):
                for path in _expand(os.fspath(item)):
                    sources += [
                        Source(Path(path).name, stack.enter_context(d)) for d in _labelled(path)
                    ]
                    clips += [(Path(path), clip) for clip in _unlabelled(path, axes, stack)]
            else:
                raise InputError(
                    f"Cannot read a {type(item).__name__}. Give an xarray object, a NumPy array, "
                    f"or the path of a {_KINDS} file."
                )
        sources += _joined(clips)
        if not sources:
            raise InputError(f"No data was given. Name a {_KINDS} file.")
        # A forecast saved beside the observations would otherwise be read as more of them.
        observed = [s for s in sources if s.dataset.attrs.get("history") != FORECAST_MARK]
        if 0 < len(observed) < len(sources):
            console.print(
                f"Leaving out {len(sources) - len(observed)} file(s) of stacjax forecasts."
            )
        yield observed or sources


def require_replaceable(path: Path, suffixes: tuple[str, ...] = (".nc", ".nc4")) -> None:
    """Refuse to write a forecast over anything but an earlier forecast, such as the input."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out must end in {' or '.join(suffixes)}, and {path} does not.")
    if path.name == "forecast.nc" and (path.parent / "checkpoints").exists():
        raise InputError(f"{path} is the run's own forecast. Choose another --out.")
    if path.exists():
        with suppress(InputError), open_store(str(path)) as existing:
            if existing.attrs.get("history") == FORECAST_MARK:
                return
        raise InputError(f"{path} exists and is not a stacjax forecast. Choose another --out.")


def _labelled(path: str) -> list[xr.Dataset]:
    file = Path(path)
    if "://" in path or file.is_dir():
        return [open_store(path)]
    if _reader(path):
        return []
    with file.open("rb") as stream:
        start = stream.read(4)
    if start[:2] in (b"PK", b"\x1f\x8b"):
        raise InputError(f"{path} is a zip or gzip archive. Unpack it, and name what is inside.")
    if start == b"GRIB" or file.suffix.lower() in _GRIB:
        return open_grib(file)
    if file.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet"):
        raise InputError(f"{path} is a table, and no grid. Forecast it with: stacjax series")
    return [open_store(path)]


def _reader(path: str) -> Reader | None:
    """The reader of a file that has no labels of its own."""
    reader = None if "://" in path else _UNLABELLED.get(Path(path).suffix.lower())
    return None if reader is open_hdf5 and is_netcdf4(path) else reader


def _unlabelled(path: str, axes: str | None, stack: ExitStack) -> list[Clip]:
    try:
        return reader(Path(path), axes, stack) if (reader := _reader(path)) else []
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _joined(clips: list[tuple[Path, Clip]]) -> Iterator[Source]:
    """Each file is a trajectory, except that a folder's lone frames make one together."""
    for variable in dict.fromkeys(clip.variable for _, clip in clips):
        own = [(path, clip) for path, clip in clips if clip.variable == variable]
        whole = [clip for _, clip in own if not clip.still]
        stills = sorted((each for each in own if each[1].still), key=lambda e: natural(e[0]))
        for _, group in groupby(stills, lambda each: each[0].parent):
            paths, frames = zip(*group, strict=True)
            whole.append(in_sequence(frames, frame_times(paths)))
        if len(whole) > 1 and _follow_in_time(whole):
            yield from (Source(clip.source, as_dataset([clip])) for clip in whole)
            continue
        more = len({path for path, _ in own}) - 1
        if more and len(whole) > 1:
            console.print(f"Reading {variable} as {len(whole)} separate trajectories.")
        yield Source(own[0][1].source + f" (with {more} more)" * bool(more), as_dataset(whole))


def _follow_in_time(clips: list[Clip]) -> bool:
    """Whether these are dated pieces of one series."""
    times = [clip.coords.get("time", np.zeros(1)) for clip in clips]
    return all(t.dtype.kind == "M" for t in times) and len({t[0] for t in times}) == len(times)


def _expand(pattern: str) -> list[str]:
    if "://" in pattern:
        return [pattern]
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))), key=natural)  # noqa: PTH207
    if not matches:
        raise InputError(f"No such file or folder: {pattern}")
    files = [file for match in matches for file in _within(match, depth=1)]
    if not files:
        raise InputError(f"The folder {pattern} holds no {_KINDS} file.")
    return list(map(str, files))


def _within(path: Path, depth: int) -> list[Path]:
    """A folder's files of the richest kind, so that a preview picture is no data; or else its
    subfolders'."""
    if not path.is_dir() or is_zarr(path):
        return [path]
    inside = sorted(path.glob("[!.]*"), key=natural)
    kinds = [_NETCDF | _GRIB | {".zarr"}]
    kinds += [{s for s, _ in same} for _, same in groupby(_UNLABELLED.items(), lambda e: e[1])]
    folders = [folder for folder in inside if folder.is_dir() and depth]
    for suffixes in kinds:
        files = [file for file in inside if file.suffix.lower() in suffixes]
        if len(files) > (bool(folders) and ".png" in suffixes):
            return files
    return [file for folder in folders for file in _within(folder, depth - 1)]
