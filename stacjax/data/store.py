"""Where frames are kept: in memory if they are few, and otherwise in a file."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from stacjax.errors import InputError
from stacjax.parallel import hosts, slurm

_MEMORY_GB = 0.25
_VALUES_A_BLOCK = 2**22


class DiskFrames:
    """Frames in a nameless file, which the system frees however the process ends.

    It is indexed like an array, along its first axis. A memory map would be shorter, but every
    page that it has read counts as the process's memory.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, folder: Path) -> None:
        self.shape, self.dtype = shape, dtype
        self._file, self._lock = tempfile.TemporaryFile(dir=folder), threading.Lock()  # noqa: SIM115
        self._bytes = math.prod(shape[1:]) * dtype.itemsize
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: int | slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(len(self))[frames] if isinstance(frames, slice) else np.asarray(frames)
        out = np.empty((numbers.size, *self.shape[1:]), self.dtype)
        # Frames in a row, as a window's are, take one read.
        starts = np.flatnonzero(np.diff(numbers.ravel(), prepend=np.nan) != 1)
        with self._lock:
            for start, stop in pairwise([*starts, numbers.size]):
                self._file.seek(int(numbers.flat[start]) * self._bytes)
                self._file.readinto(out[start:stop].data)
        return out.reshape(*numbers.shape, *self.shape[1:])

    def __setitem__(self, numbers: np.ndarray, frames: np.ndarray | float) -> None:
        frames = np.broadcast_to(frames, (len(numbers), *self.shape[1:]))
        with self._lock:
            for frame, number in zip(frames, numbers.tolist(), strict=True):
                self._file.seek(number * self._bytes)
                self._file.write(np.ascontiguousarray(frame, self.dtype).data)


Store = np.ndarray | DiskFrames


def allocate(shape: tuple[int, ...], dtype: np.dtype, name: str) -> Store:
    """Room for the frames. Raises at once if the disk has none."""
    size = math.prod(shape) * dtype.itemsize
    try:
        most = float(os.environ.get("STACJAX_MEMORY_GB", _MEMORY_GB))
    except ValueError as error:
        raise InputError("STACJAX_MEMORY_GB must be a number, such as 8.") from error
    if size <= most * 1e9:
        return np.empty(shape, dtype)
    # On a cluster, the user's cache is on a small disk that every node shares.
    usual = slurm.scratch_folder() or user_cache_path("stacjax", appauthor=False)
    folder = Path(os.environ.get("STACJAX_SCRATCH", usual)).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    copies = hosts.on_this_node()
    if copies * size > (free := 0.9 * shutil.disk_usage(folder).free):
        each = f" for each of this node's {copies} tasks" if copies > 1 else ""
        raise InputError(
            f"{name} would take {size / 1e9:.1f} GB{each}, and {folder} has {free / 1e9:.1f} GB "
            "free. Lower that with --every, --data.coarsen-to, --data.start or --variables, or "
            "set STACJAX_SCRATCH to a folder on a larger disk."
        )
    return DiskFrames(shape, dtype, folder)


def blocks(numbers: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """`numbers` in runs whose frames, of `size` values each, are a few megabytes together."""
    length = max(1, _VALUES_A_BLOCK // size)
    return (numbers[start : start + length] for start in range(0, len(numbers), length))
