"""Frames that have no labels, and their joining into a labelled dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xarray as xr
from jaxtyping import Shaped
from xarray.backends import BackendArray
from xarray.core import indexing

from stacjax.data.read.formats.numbering import frame_times
from stacjax.errors import InputError

DIMS = {"n": "trajectory", "t": "time", "y": "y", "x": "x", "c": "channel"}


@dataclass(frozen=True)
class Clip:
    """One trajectory of one variable, read on demand."""

    source: str
    """The file's name, for messages."""
    variable: str
    shape: tuple[int, int, int, int]
    """Frames, rows, columns and channels."""
    dtype: np.dtype
    read: Callable[[int, int], Shaped[np.ndarray, "time rows cols channels"]]
    """`read(start, stop)` gives those frames."""
    still: bool = False
    """A lone frame, which may be one of a numbered series."""
    coords: dict[str, np.ndarray] = field(default_factory=dict)
    attrs: dict[str, str] = field(default_factory=dict)
    close: Callable[[], None] = lambda: None
    """Called after the last read."""


def in_sequence(clips: Sequence[Clip], paths: Sequence[Path]) -> Clip:
    """Lone frames as one clip, dated if the names of their files hold dates."""
    times, first = frame_times(paths), _alike(clips)

    def read(start: int, stop: int) -> np.ndarray:
        return np.concatenate([clip.read(0, 1) for clip in clips[start:stop]])

    shape = (len(clips), *first.shape[1:])
    coords = first.coords | ({} if times is None else {"time": times})
    return replace(first, shape=shape, read=read, still=False, coords=coords)


def as_dataset(clips: Sequence[Clip]) -> xr.Dataset:
    """A variable's clips are its trajectories. Short ones start late, so that all end together."""
    first = _alike(clips)
    array = _Stack(clips)
    variable = xr.Variable(tuple(DIMS.values()), indexing.LazilyIndexedArray(array), first.attrs)
    dataset = xr.Dataset({first.variable: variable})
    longest = max(clips, key=lambda clip: clip.shape[0])
    for clip in clips:
        steps = [np.diff(c.coords.get("time", [0, 1])[:2]).astype(float) for c in (longest, clip)]
        if not np.allclose(steps[0], steps[1], rtol=0.01, atol=0):
            raise InputError(
                f"Trajectories in {longest.source} and {clip.source} have different time steps. "
                "Give runs of one step."
            )
    dataset = dataset.assign_coords(longest.coords)
    single = [dim for dim in ("trajectory", "channel") if dataset.sizes[dim] == 1]
    return dataset.squeeze(single, drop=True)


def _alike(clips: Sequence[Clip]) -> Clip:
    first = clips[0]
    for clip in clips:
        if clip.shape[1:] != first.shape[1:]:
            sizes = [" x ".join(map(str, each.shape[1:])) for each in (first, clip)]
            raise InputError(
                f"{first.source} has frames of {sizes[0]}, but {clip.source} has {sizes[1]} "
                "(rows, columns and channels). Give frames of one size."
            )
    return first


class _Stack(BackendArray):
    """Clips as one array, which xarray reads from only where it is indexed."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._clips = clips
        self.shape = (len(clips), max(clip.shape[0] for clip in clips), *clips[0].shape[1:])
        double = any(clip.dtype == np.float64 for clip in clips)
        self.dtype = np.dtype(np.float64 if double else np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        which, times = (np.arange(self.shape[axis])[key[axis]] for axis in (0, 1))
        cells = np.broadcast_to(0, self.shape[2:])[key[2:]].shape
        out = np.full((which.size, times.size, *cells), np.nan, self.dtype)
        for frames, number in zip(out, which.ravel(), strict=True):
            clip = self._clips[number]
            own = times.ravel() - (self.shape[1] - clip.shape[0])
            if (held := own[own >= 0]).size:
                block = clip.read(int(held[0]), int(held[-1]) + 1)
                frames[own >= 0] = block[(slice(None), *key[2:])][held - held[0]]
        return out.reshape(*which.shape, *times.shape, *cells)
