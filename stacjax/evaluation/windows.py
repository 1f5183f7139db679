"""A record's windows as a device scores them: in float32, with the training range as 0 to 1.

The range is taken out in float64, so that values far from zero keep their digits.
"""

from typing import Any, NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Bool, Float, Int

from stacjax.data.record import Record
from stacjax.data.scaling import Scaler
from stacjax.data.statistics import Statistics
from stacjax.data.store import blocks
from stacjax.evaluation.events import ranks

AnyArray: TypeAlias = Any
"""NumPy's array where the host makes it, and JAX's where a device uses it."""

# Anomalies smaller than this share of the range have fewer than four digits left in float32.
_LEAST_SCALE = 1e-3


def scaled(
    values: Float[np.ndarray, "... #channels"], statistics: Statistics
) -> Float[np.ndarray, "... channels"]:
    """Values in the data's units, as a device has them."""
    # Whole rows, since NumPy is slow where its innermost loop runs over a few channels.
    row = (*values.shape[-2:-1], len(statistics.low))
    low, span = (np.broadcast_to(each, row).copy() for each in (statistics.low, statistics.span))
    return ((values - low) / span).astype(np.float32)


class Climatology(NamedTuple):
    """A `Scaler` of `scaled` values."""

    coefficients: Float[AnyArray, "terms channels rows cols"]
    scale: Float[AnyArray, "1 1 channels 1 1"]

    @classmethod
    def of(cls, scaler: Scaler, statistics: Statistics) -> "Climatology":
        mean, waves = np.split(scaler.coefficients, [1])
        terms = np.concatenate([scaled(mean, statistics), waves / statistics.span], dtype="float32")
        scale = (scaler.scale / statistics.span).astype(np.float32)
        return cls(rearrange(terms, "k r c v -> k v r c"), rearrange(scale, "v -> 1 1 v 1 1"))

    def at(
        self, clock: Float[Array, "batch time terms"]
    ) -> Float[Array, "batch time channels rows cols"]:
        return jnp.tensordot(clock, self.coefficients, 1, precision="highest")


class ClockInputs(NamedTuple):
    """What one `Scaler` needs to give the anomalies of some frames on a device."""

    clock: Float[AnyArray, "frames terms"]
    anomalies: Float[AnyArray, "frames rows cols channels"] | None
    """Only where the climatology explains so much that float32 would lose the rest."""


class Windows(NamedTuple):
    """One device's part of a batch. A frame that several windows share is there once."""

    frames: Float[AnyArray, "frames rows cols channels"]
    ranks: Int[AnyArray, "frames rows cols channels"] | None
    """Among the thresholds, if there are any."""
    model: ClockInputs
    normal: ClockInputs
    indices: Int[AnyArray, "windows length"]
    """Where each window's frames are."""
    counted: Bool[AnyArray, " windows"]
    """False for a window that only fills the batch."""


def most_frames(starts: Int[np.ndarray, "... windows"], length: int) -> int:
    """The most different frames that any one row of windows covers."""
    return length + int(np.diff(np.sort(starts)).clip(max=length).sum(-1).max())


def read_windows(
    record: Record,
    statistics: Statistics,
    thresholds: Float[np.ndarray, " thresholds"],
    frames: Int[np.ndarray, "devices windows length"],
    counted: Bool[np.ndarray, "devices windows"],
    room: int,
) -> Windows:
    """Every device's `Windows` end to end, each with `room` for so many frames."""
    distinct = [np.unique(own) for own in frames]
    indices = np.concatenate(list(map(np.searchsorted, distinct, frames)), dtype=np.int32)
    numbers = np.concatenate([np.resize(own, room) for own in distinct])
    values, phases = record.frames[numbers], record.phases[numbers]
    small = np.empty(values.shape, np.float32)
    for block in blocks(np.arange(len(values)), values[0].size):
        small[block] = scaled(values[block], statistics)

    def clock_inputs(scaler: Scaler) -> ClockInputs:
        resolved = (scaler.scale > _LEAST_SCALE * statistics.span).all()
        anomalies = None if resolved else scaler.to_anomalies(values, phases)
        return ClockInputs(scaler.clock(phases).astype(np.float32), anomalies)

    return Windows(
        small,
        ranks(values, thresholds) if len(thresholds) else None,
        clock_inputs(statistics.scaler),
        clock_inputs(statistics.baseline_scaler),
        indices,
        counted.ravel(),
    )
