"""Recognising the frames that a model was fitted on, in any file, so that scores leave them out."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from stacjax.data.record import Record
from stacjax.data.splits import Frames, Parts
from stacjax.data.statistics import Statistics

_SKETCH_SIZE = 6
_SKETCH_TOLERANCE = 1e-3  # Of the data's range: far above 16-bit packing.


class Fingerprints(NamedTuple):
    """One row for each fitted frame.

    A date identifies a frame, unless other trajectories over the same dates were held out.
    Otherwise it takes the same time and nearly the same values, or exactly the same values.
    """

    by_date: Bool[np.ndarray, ""]
    stamps: Float[np.ndarray, " fitted"]
    joined: Bool[np.ndarray, " fitted"]
    """Whether the next time step was fitted too."""
    sketches: Float[np.ndarray, "fitted sketch"]
    checksums: Int[np.ndarray, " fitted"]
    """-1 where a held-out frame is the same, as in blank or periodic data."""

    @classmethod
    def of(cls, record: Record, parts: Parts, statistics: Statistics) -> "Fingerprints":
        fitted = parts.train.frames | parts.validation.frames
        time, trajectory = np.nonzero(fitted.T)
        sums = record.checksums
        own = sums[trajectory, time]
        return cls(
            by_date=np.array(record.times.dated and fitted.any(1).all()),
            stamps=record.times.stamps()[time],
            joined=np.append(np.diff(record.step_numbers[time]) <= 1, False),
            sketches=_sketches(record, statistics)[trajectory, time],
            checksums=np.where(np.isin(own, sums[~fitted]), -1, own),
        )

    def within(self, record: Record, statistics: Statistics) -> Frames:
        """Which frames of `record` the model was fitted on."""
        stamps = record.times.stamps()
        first: np.ndarray = self.stamps.searchsorted(stamps, "left")
        end: np.ndarray = self.stamps.searchsorted(stamps, "right")
        same_time: np.ndarray = first < end
        if self.by_date and record.times.dated:
            # Before the first fitted time this reads the last entry, which is False.
            between: np.ndarray = self.joined[end - 1]
            return record.usable & (same_time | between)
        fitted: np.ndarray = np.isin(record.checksums, self.checksums)
        sketches = _sketches(record, statistics)
        for time in same_time.nonzero()[0].tolist():
            apart: np.ndarray = sketches[:, time, None] - self.sketches[first[time] : end[time]]
            alike: np.ndarray = abs(apart) < _SKETCH_TOLERANCE
            fitted[:, time] |= alike.all(-1).any(-1)
        return fitted


def _sketches(record: Record, statistics: Statistics) -> Float[np.ndarray, "trajectories time _"]:
    """Each frame's products with a few fixed, noise-like patterns of about unit length."""
    size = record.frames[0].size
    angles: np.ndarray = np.arange(1, _SKETCH_SIZE + 1)[:, None] * np.arange(size) ** 2
    patterns: np.ndarray = np.cos(angles) / size**0.5
    sketches = np.empty((len(record.frames), _SKETCH_SIZE))
    for number, sketch in enumerate(sketches):
        scaled: np.ndarray = (record.frames[number] - statistics.low) / statistics.span
        sketch[:] = patterns @ np.nan_to_num(scaled).ravel()
    return sketches.reshape(*record.usable.shape, -1)
