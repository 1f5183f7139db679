"""Writing files so that a crash never leaves half of one."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from stacjax.errors import InputError

PathLike = str | os.PathLike[str]


def local(path: Path) -> Path:
    """Refuse a URL, which as a `Path` would silently name a folder such as `gs:`."""
    if re.match(r"\w{2,}:/", path.as_posix()):
        raise InputError(
            f"{path} looks like a URL. Only a run folder may be one, given as text and not a Path."
        )
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is written in full."""
    local(path).parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    old = temporary.with_suffix(".old")
    try:
        yield temporary
        if temporary.is_dir() and path.is_dir():  # A folder cannot be replaced in one step.
            path.replace(old)
        temporary.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.replace(path)
        for folder in filter(Path.is_dir, (temporary, old)):
            shutil.rmtree(folder)
        temporary.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """Remove the files that `replacing` left in a process that was killed."""
    for path in folder.glob(".[0-9]*.*"):
        if re.fullmatch(r"\.\d+\.\w+\.(jsonl?|csv|nc|html)", path.name):
            path.unlink()


def as_text(cell: str) -> str:
    """A name that a spreadsheet will not run as a formula."""
    return re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", cell)


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    with replacing(path) as temporary:
        try:
            storable(dataset).to_netcdf(temporary, engine="netcdf4")
        except RuntimeError as error:  # The library gives no cause.
            raise OSError(f"Cannot write {path} ({error}). Is the disk full?") from error


def storable(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset, changing only the names and attributes that NetCDF cannot store."""
    dataset = dataset.copy()
    for variable in dataset.variables.values():
        variable.attrs = {
            key: value if np.asarray(value).dtype.kind in "fiuU" else str(value)
            for key, value in variable.attrs.items()
        }
    for name in map(str, list(dataset)):
        if (legal := re.sub(r"^(?=\W)|/", "_", name)) != name:
            dataset[name].attrs["original_name"] = name
            dataset = dataset.rename_vars({name: legal})
    return dataset
