"""What the readers share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from PIL import Image

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import Clip
from stacjax.data.read.formats.numbering import natural
from stacjax.errors import InputError


class Benchmark(NamedTuple):
    """The `data` and the `split` for `fit`. Frames are read only when they are needed."""

    data: xr.Dataset
    split: Sequence = (0.7, 0.1, 0.2)


def by_part(parts: Sequence[int] | np.ndarray) -> list[list[int]]:
    """A split, from each trajectory's part: 0 to train, 1 to validate and 2 to test."""
    return [np.flatnonzero(np.equal(parts, part)).tolist() for part in range(3)]


def files_in(folder: PathLike, pattern: str) -> list[Path]:
    """The files at any depth whose names match, in any letter case, in order of their numbers."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds {pattern}.")
    found = (p for p in root.rglob("[!.]*") if Path(p.name.lower()).match(pattern.lower()))
    if not (files := sorted(filter(Path.is_file, found), key=natural)):
        raise InputError(f"{folder} holds no file named like {pattern}. Unpack any archive first.")
    return files


def resized(clip: Clip, side: int) -> Clip:
    """With square frames of this size."""

    def read(start: int, stop: int) -> np.ndarray:
        planes = np.moveaxis(clip.read(start, stop).astype("f"), -1, 1)
        pictures = map(Image.fromarray, planes.reshape(-1, *planes.shape[2:]))
        small = [np.asarray(p.resize((side, side), Image.Resampling.BILINEAR)) for p in pictures]
        return np.moveaxis(np.reshape(small, (*planes.shape[:2], side, side)), 1, -1)

    return replace(clip, shape=(clip.shape[0], side, side, clip.shape[3]), read=read)
