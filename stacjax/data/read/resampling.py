"""Which of the files' times go into which frame. Only coordinates are read to decide it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from stacjax.data.read.variables import FileVariable
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError

# A mean over part of a day carries the daily cycle. This share still admits February.
_COMPLETE_SHARE = 0.9


class Resampling(NamedTuple):
    """The times that the files hold, and the frames that they are averaged into."""

    stored: Times
    """In order, each once."""
    frame_of: Int[np.ndarray, " stored"]
    """Negative for a time that is not read."""
    frames: Times

    def only(self, frames: slice) -> "Resampling":
        """The same for a run of the frames, which are numbered anew from 0."""
        start, stop, _ = frames.indices(len(self.frames))
        frame_of = np.where(self.frame_of < stop, self.frame_of - start, -1)
        return Resampling(self.stored, frame_of, Times(self.frames.values[frames]))


def plan_resampling(
    files: list[FileVariable], every: str | None, start: str | None, end: str | None
) -> tuple[Resampling, list[str]]:
    """A frame for each time from `start` to `end`, or for each whole period of `every`.

    Also returns a note for the user if any period is left out.
    """
    stored = _joined_times(files)
    span, frame_of = stored.between(start, end), np.full(len(stored), -1)
    if not len(chosen := Times(stored.values[span])):
        raise InputError(
            f"The data runs from {stored.label(0)} to {stored.label(-1)}, and has no time from "
            "--data.start to --data.end."
        )
    periods, period_of = (chosen, np.arange(len(chosen))) if every is None else chosen.bins(every)
    complete = ~is_partial(np.bincount(period_of))
    frame_of[span] = np.where(complete, np.cumsum(complete) - 1, -1)[period_of]
    notes = []
    if not complete.all():
        notes.append(
            f"Left out {np.sum(~complete)} period(s) of {every} that the data covers only in part, "
            f"the first being {periods.label(int(complete.argmin()))}."
        )
    return Resampling(stored, frame_of, Times(periods.values[complete])), notes


def is_partial(counts: Int[np.ndarray, " frames"]) -> np.ndarray:
    """Which frames have some times to average, but far fewer than is usual."""
    some = counts[counts > 0]
    usual = np.quantile(some, 0.5, method="higher") if some.size else 0
    return (counts > 0) & (counts < _COMPLETE_SHARE * usual)


def _joined_times(files: list[FileVariable]) -> Times:
    def kind(file: FileVariable) -> tuple:
        members = file.trajectory and file.array[file.trajectory].values.tolist()
        return file.times.calendar, file.times.values.dtype.kind == "O", members

    for file in files:
        if kind(files[0]) != kind(file):
            raise InputError(
                f"{files[0]} and {file} differ in their calendar or their members. "
                "Make them alike first."
            )
    joined = Times(np.concatenate([file.times.values for file in files]))
    return Times(joined.values[np.unique(joined.numbers, return_index=True)[1]])
