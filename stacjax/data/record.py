"""The user's data, as one array with its labels."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float, Int

from stacjax.data.labels import Block, Template
from stacjax.data.schema import Schema
from stacjax.data.store import Store, blocks
from stacjax.data.timeaxis import Times


class _Summary(NamedTuple):
    extremes: np.ndarray
    checksums: np.ndarray
    complete: bool


@dataclass(frozen=True)
class Record:
    """Trajectories that share a time axis and a grid. NaN marks a missing value.

    Frames are numbered through all trajectories: frame = trajectory * len(times) + time.
    """

    name: str
    """What to call the data in messages."""
    schema: Schema
    frames: Store
    """By frame, row, column and channel."""
    times: Times
    step_numbers: Int[np.ndarray, " time"]
    """Steps since the first time; a jump is a gap."""
    static: Float[np.ndarray, "rows cols fields"]
    templates: dict[str, Template]
    """How the files arrange and label each variable that is forecast."""
    attrs: dict[str, str]
    notes: tuple[str, ...]
    """What the reader left out or converted, for the user."""

    @property
    def values(self) -> Block:
        """All the frames, in memory."""
        return self.frames[:].reshape(self.trajectories, -1, *self.frames.shape[1:])

    @property
    def trajectories(self) -> int:
        return len(self.frames) // len(self.times)

    @property
    def title(self) -> str:
        return self.attrs.get("title") or self.name

    @property
    def trajectory_dim(self) -> str | None:
        return self._first_template.trajectory

    @property
    def grid_dims(self) -> tuple[str, str]:
        """What a labelled forecast calls its rows and columns."""
        return self._first_template.grid_dims

    @property
    def _first_template(self) -> Template:
        return next(iter(self.templates.values()))

    @property
    def extremes(self) -> Float[np.ndarray, "2 frames channels"]:
        """The least and the greatest value in each frame; NaN where a channel has none."""
        return self._summary.extremes

    @cached_property
    def usable(self) -> Bool[np.ndarray, "trajectories time"]:
        """The frames in which every channel has a value somewhere."""
        return ~np.isnan(self.extremes[0]).any(-1).reshape(self.trajectories, -1)

    @property
    def checksums(self) -> Int[np.ndarray, "trajectories time"]:
        """A number for each frame that changes with its values."""
        return self._summary.checksums.reshape(self.trajectories, -1)

    @property
    def complete(self) -> bool:
        """Whether no value is missing."""
        return self._summary.complete

    @cached_property
    def _summary(self) -> _Summary:
        """All that is gathered in one pass over the frames."""
        extremes, sums, complete = [], [], True
        for block in blocks(np.arange(len(self.frames)), self.frames[0].size):
            frames = self.frames[block]
            # Rows first, since NumPy is slow where its innermost loop runs over a few channels.
            extremes.append([f.reduce(f.reduce(frames, 1), 1) for f in (np.fmin, np.fmax)])
            sums += [zlib.crc32(np.ascontiguousarray(frame, np.float32).data) for frame in frames]
            complete = complete and not np.isnan(frames.min())
        return _Summary(np.concatenate(extremes, 1), np.array(sums), complete)

    @cached_property
    def phases(self) -> Float[np.ndarray, "frames 2"]:
        """How far each frame is through its day and its year."""
        return np.tile(self.times.phases(), (self.trajectories, 1))

    def windows(
        self,
        history: int,
        horizon: int,
        targets: Bool[np.ndarray, "trajectories time"] | bool = True,
        stride: int = 1,
    ) -> Int[np.ndarray, " windows"]:
        """The first frame of every unbroken window whose forecast frames all lie in `targets`."""
        length, count = history + horizon, len(self.times)
        if count < length:
            return np.zeros(0, int)
        slide = np.lib.stride_tricks.sliding_window_view
        unbroken = np.ptp(slide(self.step_numbers, length), axis=-1) == length - 1
        complete = slide(self.usable, length, axis=1).all(-1)
        inside = slide(self.usable & targets, length, axis=1)[..., history:].all(-1)
        chosen = np.arange(len(unbroken)) % stride == 0
        trajectory, time = np.nonzero(chosen & unbroken & complete & inside)
        return trajectory * count + time

    def ends_unbroken(self, length: int) -> bool:
        """Whether every trajectory's last `length` frames are usable and consecutive."""
        consecutive = np.ptp(self.step_numbers[-length:]) == length - 1
        return bool(consecutive and self.usable[:, -length:].all())

    def label(self, values: Block, times: Times) -> xr.Dataset:
        """A forecast of every trajectory, labelled as this record's files are, in their units."""
        channels = {variable.name: where for variable, where in self.schema.channel_slices()}
        first = self._first_template
        arrays = [
            template.label(values[..., channels[name]], times, first)
            for name, template in self.templates.items()
        ]
        # Scalar coordinates that conflict, such as the heights of two variables, are dropped.
        dataset = xr.merge(arrays, compat="minimal", join="outer")
        dataset.attrs = dict(self.attrs)
        leads = self.schema.step.lead_times(len(times), first.time)
        return dataset.assign_coords(lead_time=leads)
