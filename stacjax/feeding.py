"""Getting a record's anomalies to the devices: all at once if they fit, or window by window."""

import math
from dataclasses import dataclass

import grain
import jax
import numpy as np
import psutil
from jaxtyping import Float, Int

from stacjax.data.record import Record
from stacjax.data.scaling import Scaler
from stacjax.data.store import blocks
from stacjax.errors import InputError
from stacjax.layers.backend import on_accelerator

_READERS = 4
# A low estimate: the window, the draft, the rollout, the loss's fields and their gradients.
_COPIES_IN_A_STEP = 8


@dataclass(frozen=True)
class Anomalies:
    """Indexed like the record's frames, and scaled as they are read."""

    record: Record
    scaler: Scaler

    @property
    def shape(self) -> tuple[int, ...]:
        return self.record.frames.shape

    def __getitem__(self, frames: np.ndarray) -> Float[np.ndarray, "*frames rows cols channels"]:
        return self.scaler.to_anomalies(self.record.frames[frames], self.record.phases[frames])

    def fit_on_a_device(self) -> bool:
        """A CPU reads the record's file as fast as it needs to, so only an accelerator gains."""
        if isinstance(self.record.frames, np.ndarray):
            return True
        room = min(_device_memory(), psutil.virtual_memory().available) / 3
        return on_accelerator() and 4 * math.prod(self.shape) < room

    def whole(self) -> Float[np.ndarray, "frames channels rows cols"]:
        out = np.empty((self.shape[0], self.shape[-1], *self.shape[1:3]), np.float32)
        for block in blocks(np.arange(len(out)), out[0].size):
            out[block] = np.moveaxis(self[block], -1, 1)
        return out

    def windows(
        self, starts: Int[np.ndarray, " windows"], length: int
    ) -> Float[np.ndarray, "windows*length channels rows cols"]:
        """These windows end to end, read by Grain's threads."""
        source = grain.MapDataset.source(starts.tolist())
        read = source.map(lambda start: np.moveaxis(self[start + np.arange(length)], -1, 1))
        return np.concatenate(list(read.to_iter_dataset(grain.ReadOptions(_READERS, _READERS))))


def require_room(values: int, length: int, examples: int) -> None:
    """Refuse a step that surely cannot fit: `examples` windows at once, of frames of `values`."""
    needed, room = 4 * _COPIES_IN_A_STEP * values * length * examples, _device_memory()
    if needed > room:
        raise InputError(
            f"A training step on {examples} window(s) of {length} frames, with {values:,} values "
            f"in each, needs over {needed / 1e9:.0f} GB, and there are {room / 1e9:.0f} GB. Lower "
            "the grid with --data.coarsen-to or --data.region, or lower --horizon or "
            "--training.micro-batch."
        )


def _device_memory() -> int:
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit") or psutil.virtual_memory().total
