"""From whatever the user passed to lazily opened datasets."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from stacjax.data.read.formats import FORMATS, format_names, reader_for
from stacjax.data.read.formats.arrays import clips_of
from stacjax.data.read.formats.clips import Clip, as_dataset, in_sequence
from stacjax.data.read.formats.numbering import natural
from stacjax.data.read.formats.self_describing import is_zarr, open_store
from stacjax.errors import InputError
from stacjax.terminal import console

Item = xr.Dataset | xr.DataArray | np.ndarray | str | os.PathLike[str]
Data = Item | Sequence[Item]

FORECAST_MARK = "forecast by stacjax"
"""The `history` attribute of every forecast."""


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
                    for opened in _open(path, axes):
                        stack.callback(opened.close)
                        if isinstance(opened, Clip):
                            clips.append((Path(path), opened))
                        else:
                            sources.append(Source(Path(path).name, opened))
            else:
                raise InputError(
                    f"Cannot read a {type(item).__name__}. Give an xarray object, a NumPy array, "
                    f"or the path of a {format_names()} file."
                )
        sources += _joined(clips)
        if not sources:
            raise InputError(f"No data was given. Name a {format_names()} file.")
        yield _without_forecasts(sources)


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


def _open(path: str, axes: str | None) -> Sequence[xr.Dataset | Clip]:
    if "://" in path:
        return [open_store(path)]
    try:
        return reader_for(Path(path))(Path(path), axes)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _without_forecasts(sources: list[Source]) -> list[Source]:
    """A forecast saved beside the observations would otherwise be read as more of them."""
    observed = [s for s in sources if s.dataset.attrs.get("history") != FORECAST_MARK]
    if 0 < len(observed) < len(sources):
        console.print(f"Leaving out {len(sources) - len(observed)} file(s) of stacjax forecasts.")
    return observed or sources


def _joined(clips: list[tuple[Path, Clip]]) -> Iterator[Source]:
    """Each file is a trajectory, except that a folder's lone frames make one together."""
    for variable in dict.fromkeys(clip.variable for _, clip in clips):
        own = [(path, clip) for path, clip in clips if clip.variable == variable]
        whole = [clip for _, clip in own if not clip.still]
        stills = sorted((each for each in own if each[1].still), key=lambda e: natural(e[0]))
        for _, group in groupby(stills, lambda each: each[0].parent):
            paths, frames = zip(*group, strict=True)
            whole.append(in_sequence(frames, paths))
        if len(whole) > 1 and _follow_in_time(whole):
            yield from (Source(clip.source, as_dataset([clip])) for clip in whole)
            continue
        more = len({path for path, _ in own}) - 1
        if more and len(whole) > 1:
            console.print(f"Reading {variable} as {len(whole)} separate trajectories.")
        first = own[0][1].source
        yield Source(f"{first} (with {more} more)" if more else first, as_dataset(whole))


def _follow_in_time(clips: list[Clip]) -> bool:
    """Whether these are dated parts of one series."""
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
        raise InputError(f"The folder {pattern} holds no {format_names()} file.")
    return list(map(str, files))


def _within(path: Path, depth: int) -> list[Path]:
    """A folder's files of the first format that it holds; or else its subfolders'."""
    if not path.is_dir() or is_zarr(path):
        return [path]
    inside = sorted(path.glob("[!.]*"), key=natural)
    folders = [folder for folder in inside if folder.is_dir() and depth]
    for each in FORMATS:
        files = [file for file in inside if file.suffix.lower() in each.suffixes]
        is_preview = each.name == "image" and len(files) == 1 and folders
        if files and not is_preview:
            return files
    return [file for folder in folders for file in _within(folder, depth - 1)]
