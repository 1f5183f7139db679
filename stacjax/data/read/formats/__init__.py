"""The file formats. To add one, write a `Reader` in this folder and give it a row in `FORMATS`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from stacjax.data.read.formats.arrays import open_hdf5, open_npy, open_npz
from stacjax.data.read.formats.clips import Clip
from stacjax.data.read.formats.pictures import open_image, open_video
from stacjax.data.read.formats.self_describing import GRIB_SUFFIXES, open_by_content

Reader = Callable[[Path, str | None], Sequence[xr.Dataset | Clip]]
"""`reader(path, axes)` opens one file. `axes` is the user's `--data.axes`, if there is one.

If the format says when and where its values are, return datasets: a dimension `time`, two for the
grid, and NaN for what is missing. If it holds bare frames, return a `Clip` for each variable and
trajectory. Read values only on demand, where the format allows it; `close` is called afterwards.
An `OSError` or a `ValueError` reaches the user as "Cannot read <path>: ...".
"""


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    reader: Reader


_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")

FORMATS = [
    Format("NetCDF, Zarr, GRIB", (*_NETCDF, ".zarr", *GRIB_SUFFIXES), open_by_content),
    Format("NumPy", (".npy",), open_npy),
    Format("NumPy", (".npz",), open_npz),
    Format("HDF5", (".h5", ".hdf5", ".he5"), open_hdf5),
    Format("video", (".avi", ".mp4", ".mov", ".mkv", ".webm", ".mpg", ".mpeg"), open_video),
    Format("image", (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"), open_image),
]
"""In a folder, only the files of the first format present are read."""


def reader_for(path: Path) -> Reader:
    """By the suffix, in any letter case. A file with an unknown one is told by its content."""
    matching = (each.reader for each in FORMATS if path.suffix.lower() in each.suffixes)
    return next(matching, open_by_content)


def format_names() -> str:
    """For messages: "NetCDF, ... video or image"."""
    *others, last = dict.fromkeys(each.name for each in FORMATS)
    return f"{', '.join(others)} or {last}"
