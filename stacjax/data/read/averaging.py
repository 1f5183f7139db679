"""The one pass over the user's files, a block at a time, which averages their times into frames.

xarray's `resample` rounds differently. That would change the frames' checksums, by which a saved
run knows its data.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from jaxtyping import Float, Int

from stacjax.data.read.alignment import AlignedVariable
from stacjax.data.read.resampling import Resampling, is_partial
from stacjax.data.store import Store, blocks
from stacjax.errors import InputError
from stacjax.parallel import hosts

Frame = Float[np.ndarray, "trajectories rows cols channels"]
Variables = list[tuple[list[AlignedVariable], slice]]
"""Each variable's files, and its channels in a frame."""

_VALUES_A_READ = 2**23


def fill(out: Store, variables: Variables, resampling: Resampling, share: bool = False) -> None:
    """Write every frame of `out`. With `share`, this host reads only its part of the files."""
    numbers = np.arange(len(out)).reshape(-1, len(resampling.frames))
    readers, index = (hosts.count(), hosts.index()) if share else (1, 0)
    # Trajectories are often files of their own; otherwise files follow each other in time.
    parts = np.array_split(numbers, readers, axis=0 if len(numbers) >= readers else 1)
    counts = _fill_part(out, parts[index], variables, resampling)
    if readers > 1:
        counts = hosts.summed([counts])[0]
        for source, part in enumerate(parts):
            for block in blocks(part.ravel(), math.prod(out.shape[1:])):
                out[block] = hosts.broadcast(out[block] if source == index else np.empty(0), source)
    for count, (_, channels) in zip(counts, variables, strict=True):
        for partial in np.argwhere(is_partial(count)):
            frame = out[partial]
            frame[..., channels] = np.nan
            out[partial] = frame


def _fill_part(
    out: Store,
    numbers: Int[np.ndarray, "trajectories time"],
    variables: Variables,
    resampling: Resampling,
) -> Int[np.ndarray, "variables frames"]:
    """Write the frames with these numbers, and return how many times went into each."""
    counts = np.zeros((len(variables), len(out)), int)
    if not numbers.size:
        return counts
    length = len(resampling.frames)
    start = numbers[0, 0] % length
    resampling = resampling.only(slice(start, start + numbers.shape[1]))
    together = max(1, _VALUES_A_READ // (numbers.shape[1] * math.prod(out.shape[1:])))
    for first in range(0, len(numbers), together):
        rows = numbers[first : first + together]
        trajectories = slice(int(rows[0, 0]) // length, int(rows[-1, 0]) // length + 1)
        streams = [_frame_means(files, resampling, trajectories) for files, _ in variables]
        for places in rows.T:
            frame = np.empty((len(places), *out.shape[1:]), out.dtype)
            for number, (_, channels) in enumerate(variables):
                frame[..., channels], counts[number, places] = next(streams[number])
            out[places] = frame
    return counts


def _frame_means(
    files: list[AlignedVariable], resampling: Resampling, trajectories: slice
) -> Iterator[tuple[Frame | float, np.ndarray | int]]:
    """Each frame of one variable in turn, with its count of times. NaN where it has none."""
    groups = groupby(_in_time_order(files, resampling, trajectories), itemgetter(0))
    held, group = next(groups, (None, iter(())))
    for frame in range(len(resampling.frames)):
        if frame == held:
            yield _running_mean(values for _, values in group)
            held, group = next(groups, (None, iter(())))
        else:
            yield np.nan, 0


def _running_mean(times: Iterator[Frame]) -> tuple[Frame, Int[np.ndarray, " trajectories"]]:
    """The mean of each cell's known values, and how many of the times had any.

    A running mean keeps its digits where a float32 sum would not.
    """
    mean = next(times).copy()
    cell_counts = (~np.isnan(mean)).astype(np.int32)
    count = cell_counts.any((1, 2, 3)).astype(int)
    for values in times:
        known = ~np.isnan(values)
        mean = np.where(cell_counts > 0, mean, values)
        cell_counts += known
        count += known.any((1, 2, 3))
        mean += np.where(known, values - mean, 0) / np.maximum(cell_counts, 1).astype(mean.dtype)
    return mean, count


def _in_time_order(
    files: list[AlignedVariable], resampling: Resampling, trajectories: slice
) -> Iterator[tuple[int, Frame]]:
    """Each wanted time once, however many files hold it, with the number of its frame."""
    held, streams = [], []
    for number, aligned in enumerate(files):
        times = np.searchsorted(resampling.stored.numbers, aligned.file.times.numbers)
        indices = np.argsort(times, kind="stable")
        indices = indices[resampling.frame_of[times[indices]] >= 0]
        held += [(time, number) for time in times[indices].tolist()]
        streams.append(_read_in_blocks(aligned, indices.tolist(), trajectories))
    for time, copies in groupby(sorted(held), itemgetter(0)):
        first, *repeats = (number for _, number in copies)
        values = next(streams[first])
        for other in repeats:
            if not _agree(values, next(streams[other]), files[first], files[other]):
                raise InputError(
                    f"{files[first].file.source} and {files[other].file.source} hold different "
                    f"values of {files[first].file.array.name} for {resampling.stored.label(time)}."
                    " Keep only one of them, or join separate runs along a dimension named "
                    "trajectory."
                )
        yield int(resampling.frame_of[time]), values


def _read_in_blocks(
    aligned: AlignedVariable, indices: list[int], trajectories: slice
) -> Iterator[Frame]:
    """A file's times at these indices. A block is freed once its last time has been taken."""
    length = _block_length(aligned, trajectories)
    for _, group in groupby(indices, lambda index: index // length):
        wanted = list(group)
        start = min(wanted)
        block = aligned.read(slice(start, max(wanted) + 1), trajectories)
        waiting = deque([block[:, index - start] for index in wanted])
        del block  # Otherwise every file would keep its last block to the end.
        while waiting:
            yield waiting.popleft()


def _block_length(aligned: AlignedVariable, trajectories: slice) -> int:
    file = aligned.file
    frame_size = file.array.size // len(file.times) // file.trajectories
    length = max(1, _VALUES_A_READ // (frame_size * (trajectories.stop - trajectories.start)))
    # Whole chunks of a compressed file, so that none is unpacked twice.
    chunk = file.array.encoding.get("preferred_chunks", {}).get(file.time, 1)
    return max(chunk, length - length % chunk) if chunk <= 8 * length else length


def _agree(first: Frame, second: Frame, *files: AlignedVariable) -> bool:
    """Whether two files hold the same values, to within their packing and their rounding."""
    slack = 0.0
    for aligned in files:
        scale, offset = aligned.conversion
        packing = aligned.file.array.encoding.get("scale_factor", 0)
        slack += abs(scale * packing) + 1e-6 * abs(offset)
    return np.allclose(first, second, rtol=1e-6, atol=slack, equal_nan=True)
