"""A record's frames as models see them: scaled departures from the climatology."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from stacjax.data.record import Record
from stacjax.data.scaling import Scaler
from stacjax.data.store import blocks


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

    def images(
        self, frames: Int[np.ndarray, " frames"] | None = None
    ) -> Float[np.ndarray, "frames channels rows cols"]:
        """These frames, or all of them, with the channels first."""
        frames = np.arange(self.shape[0]) if frames is None else frames
        out = np.empty((len(frames), self.shape[-1], *self.shape[1:3]), np.float32)
        for block in blocks(np.arange(len(out)), out[0].size):
            out[block] = np.moveaxis(self[frames[block]], -1, 1)
        return out
