"""The one pass over the user's files, which averages their instants into frames."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stacjax.data.piece import Alignment, Piece
from stacjax.data.store import Store, blocks
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError
from stacjax.parallel import hosts

Frame = Float[np.ndarray, "trajectories rows cols channels"]
Variables = list[tuple[list[Alignment], slice]]
"""Each variable's pieces and channels."""

_VALUES_A_READ = 2**23
# A mean over part of a day carries the daily cycle. This share still admits February.
_COMPLETE_SHARE = 0.9


class Timeline(NamedTuple):
    """How the files' instants become frames."""

    stored: Times
    frame_of: Int[np.ndarray, " stored"]
    """Negative for an instant that is not read."""
    frames: Times


def least_instants(counts: np.ndarray) -> float:
    """The instants that a frame needs, given how many each frame has."""
    some = counts[counts > 0]
    return _COMPLETE_SHARE * float(np.quantile(some, 0.5, method="higher")) if some.size else 1


def fill(out: Store, variables: Variables, timeline: Timeline, share: bool = False) -> None:
    """Write every frame of `out`. With `share`, this host reads only its part of the files."""
    numbers = np.arange(len(out)).reshape(-1, len(timeline.frames))
    counts = np.zeros((len(variables), len(out)), int)
    parts = [numbers]
    if share:
        # Trajectories are often files of their own; otherwise files follow each other in time.
        axis = int(len(numbers) < hosts.count())
        parts = np.array_split(numbers, hosts.count(), axis)
    if (own := parts[hosts.index() * share]).size:
        _fill_part(out, counts, own, variables, timeline)
    if len(parts) > 1:
        counts = hosts.summed([counts])[0]
        for source, part in enumerate(parts):
            for block in blocks(part.ravel(), math.prod(out.shape[1:])):
                out[block] = hosts.broadcast(out[block] if part is own else np.empty(0), source)
    for count, (_, channels) in zip(counts, variables, strict=True):
        for partial in np.argwhere((count > 0) & (count < least_instants(count))):
            frame = out[partial]
            frame[..., channels] = np.nan
            out[partial] = frame


def _fill_part(
    out: Store,
    counts: np.ndarray,
    numbers: Int[np.ndarray, "trajectories time"],
    variables: Variables,
    timeline: Timeline,
) -> None:
    """Write the frames with these numbers, and how many instants each variable gave them."""
    (trajectory, start), times = divmod(numbers[0, 0], len(timeline.frames)), numbers.shape[1]
    frame_of = np.where(timeline.frame_of < start + times, timeline.frame_of - start, -1)
    frames = Times(timeline.frames.values[start : start + times])
    timeline = Timeline(timeline.stored, frame_of, frames)
    group = max(1, _VALUES_A_READ // (times * math.prod(out.shape[1:])))
    for first in range(0, len(numbers), group):
        rows = numbers[first : first + group]
        some = slice(int(trajectory) + first, int(trajectory) + first + len(rows))
        streams = [_means(alignments, timeline, some) for alignments, _ in variables]
        for places, means in zip(rows.T, zip(*streams, strict=True), strict=True):
            frame = np.empty((len(places), *out.shape[1:]), out.dtype)
            for number, (mean, count) in enumerate(means):
                frame[..., variables[number][1]], counts[number, places] = mean, count
            out[places] = frame


def _means(
    alignments: list[Alignment], timeline: Timeline, some: slice
) -> Iterator[tuple[Frame | float, np.ndarray | int]]:
    """Each frame of one variable in turn, and how many instants each trajectory gave it."""
    done = 0
    for frame, instants in groupby(_instants(alignments, timeline, some), lambda each: each[0]):
        yield from (frame - done) * [(np.nan, 0)]
        mean = next(instants)[1].copy()
        cells = (~np.isnan(mean)).astype(np.int32)
        count = cells.any((1, 2, 3)).astype(int)
        for _, values in instants:  # noqa: B031
            known = ~np.isnan(values)
            mean = np.where(cells > 0, mean, values)
            cells += known
            count += known.any((1, 2, 3))
            # A running mean keeps its digits where a float32 sum would not.
            mean += np.where(known, values - mean, 0) / np.maximum(cells, 1).astype(mean.dtype)
        yield mean, count
        done = frame + 1
    yield from (len(timeline.frames) - done) * [(np.nan, 0)]


def _instants(
    alignments: list[Alignment], timeline: Timeline, some: slice
) -> Iterator[tuple[int, Frame]]:
    """Each wanted instant once, in order of time, with its frame's number."""
    readers = [_Reader(alignment, some) for alignment in alignments]
    held = sorted(
        (instant, number, index)
        for number, alignment in enumerate(alignments)
        for index, instant in enumerate(
            np.searchsorted(timeline.stored.numbers, alignment.piece.times.numbers).tolist()
        )
        if timeline.frame_of[instant] >= 0
    )
    for _, number, index in held:
        readers[number].expect(index)
    for instant, copies in groupby(held, lambda each: each[0]):
        (_, number, index), *repeats = copies
        values = readers[number].take(index)
        for _, other, place in repeats:
            pieces = alignments[number].piece, alignments[other].piece
            _require_same(values, readers[other].take(place), pieces, index)
        yield int(timeline.frame_of[instant]), values


class _Reader:
    """Reads a piece a block at a time, and holds only what is still to be taken."""

    def __init__(self, alignment: Alignment, some: slice) -> None:
        self._alignment, self._some = alignment, some
        piece = alignment.piece
        each = piece.array.size // len(piece.times) // piece.trajectories
        self._length = max(1, _VALUES_A_READ // (each * len(range(piece.trajectories)[some])))
        # Whole chunks of a compressed file, so that none is unpacked twice.
        chunk = piece.array.encoding.get("preferred_chunks", {}).get(piece.time, 1)
        if chunk <= 8 * self._length:
            self._length = max(chunk, self._length - self._length % chunk)
        self._wanted: dict[int, set[int]] = {}
        self._block, self._start, self._values = -1, 0, np.empty(0)

    def expect(self, index: int) -> None:
        self._wanted.setdefault(index // self._length, set()).add(index)

    def take(self, index: int) -> Frame:
        wanted = self._wanted[block := index // self._length]
        if block != self._block:
            self._block, self._start = block, min(wanted)
            self._values = self._alignment.read(slice(self._start, max(wanted) + 1), self._some)
        values = self._values[:, index - self._start]
        wanted.remove(index)
        if not wanted:
            self._values = np.empty(0)
        return values


def _require_same(first: Frame, second: Frame, pieces: tuple[Piece, Piece], index: int) -> None:
    # Files packed with different scales agree only to within their packing.
    slack = sum(abs(piece.array.encoding.get("scale_factor", 0)) for piece in pieces)
    if not np.allclose(first, second, rtol=1e-6, atol=slack, equal_nan=True):
        raise InputError(
            f"{pieces[0].source} and {pieces[1].source} hold different values of "
            f"{pieces[1].array.name} for {pieces[0].times.label(index)}. Keep only one of them, "
            "or join separate runs along a dimension named trajectory."
        )
