"""From whatever the user passed to lazily opened datasets."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from stacjax.errors import InputError
from stacjax.terminal import console

Item = xr.Dataset | xr.DataArray | str | os.PathLike[str]
Data = Item | Sequence[Item]

FORECAST_MARK = "forecast by stacjax"
"""The `history` attribute of every forecast."""

_SUFFIXES = {".nc", ".nc4", ".cdf", ".netcdf", ".zarr"}


class Source(NamedTuple):
    """One opened file or store, and what to call it in messages."""

    name: str
    dataset: xr.Dataset


@contextmanager
def open_sources(data: Data) -> Iterator[list[Source]]:
    """Open xarray objects, files, folders of files, globs and Zarr URLs; close them afterwards."""
    with ExitStack() as stack:
        sources: list[Source] = []
        for item in data if isinstance(data, list | tuple) else [data]:
            if isinstance(item, xr.DataArray):
                item = item.to_dataset(name="field" if item.name is None else item.name)
            if isinstance(item, xr.Dataset):
                sources.append(
                    Source(f"dataset {len(sources) + 1}" if sources else "the dataset", item)
                )
            elif isinstance(item, str | os.PathLike):
                for path in _expand(os.fspath(item)):
                    sources.append(Source(Path(path).name, stack.enter_context(open_store(path))))
            else:
                raise InputError(
                    f"Cannot read a {type(item).__name__}. Give an xarray object with a time axis, "
                    "or the path of a NetCDF file or Zarr store."
                )
        if not sources:
            raise InputError("No data was given. Name a NetCDF file or a Zarr store.")
        # A forecast saved beside the observations would otherwise be read as more of them.
        observed = [s for s in sources if s.dataset.attrs.get("history") != FORECAST_MARK]
        if 0 < len(observed) < len(sources):
            console.print(
                f"Leaving out {len(sources) - len(observed)} file(s) of stacjax forecasts."
            )
        yield observed or sources


def _expand(pattern: str) -> list[str]:
    if "://" in pattern:
        return [pattern]
    path = Path(pattern).expanduser()
    if path.is_dir() and not _is_zarr(path):
        files = [p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.name[0] != "."]
        if not files:
            raise InputError(f"The folder {pattern} holds no NetCDF file (.nc) or Zarr store.")
        return sorted(map(str, files))
    matches = [str(path)] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207
    if not matches:
        raise InputError(f"No such file or folder: {pattern}")
    return matches


def _is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


def open_store(path: str, **options: Any) -> xr.Dataset:  # noqa: ANN401
    """One NetCDF file or Zarr store, with further options for `xarray.open_dataset`."""
    engine = "zarr" if "://" in path or _is_zarr(Path(path)) else "netcdf4"
    if _is_zarr(Path(path)):  # Only remote stores need consolidated metadata, and many lack it.
        options["consolidated"] = False
    try:
        return xr.open_dataset(path, engine=engine, cache=False, decode_timedelta=False, **options)
    except ImportError as error:
        raise InputError(
            f"Cannot open {path}: {error}. For gs:// stores, run: pip install gcsfs"
        ) from error
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {path} as NetCDF or Zarr: {error}") from error
