"""The program that scores a batch: windows go to the devices, and sums come back."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import struct
from jaxtyping import Array, Float, Int, Shaped
from threadpoolctl import threadpool_limits

from stacjax.data.record import Record
from stacjax.data.statistics import Statistics
from stacjax.evaluation.baselines import BASELINES, baseline_forecasts
from stacjax.evaluation.events import event_counts, ranks
from stacjax.evaluation.metrics import metric_sums
from stacjax.evaluation.windows import (
    AnyArray,
    Climatology,
    ClockInputs,
    Windows,
    most_frames,
    read_windows,
    scaled,
)
from stacjax.layers.patches import as_frames, as_images
from stacjax.parallel.batching import Batches, pipelined
from stacjax.parallel.devices import Devices

Model = Callable[[Array, Array], Array]
"""A pytree. From a history's anomalies, and the clock of its whole window, to those that follow."""

Totals = dict[str, dict[str, np.ndarray]]
"""The sums behind the `metrics`, and the counts behind the `events`."""


class Thresholds(struct.PyTreeNode):
    """The values that make an event."""

    levels: Float[AnyArray, "thresholds channels"]
    ranks: Int[AnyArray, " thresholds"]
    bounds: Int[AnyArray, "2 channels"]
    """The ranks of the least and the greatest forecast."""


class Scorer(struct.PyTreeNode):
    """A model, the baselines, and all else that is the same for every batch.

    Values are `scaled`. Only the forecast channels have `bounds`, a `centre` and `thresholds`.
    """

    model: Model
    climatology: Climatology
    normal: Climatology
    stencil: Float[AnyArray, "2 size size inputs outputs"]
    bounds: Float[AnyArray, "2 channels"]
    centre: Float[AnyArray, " channels"]
    area: Float[AnyArray, "rows cols"]
    thresholds: Thresholds | None
    history: int = struct.field(pytree_node=False)
    wrap: bool = struct.field(pytree_node=False)
    complete: bool = struct.field(pytree_node=False)
    """Whether nothing is missing, in the record or in the climatology."""

    @classmethod
    def of(
        cls,
        model: Model,
        stencil: Float[np.ndarray, "2 size size inputs outputs"],
        statistics: Statistics,
        record: Record,
        history: int,
        thresholds: Float[np.ndarray, " thresholds"],
    ) -> "Scorer":
        schema = record.schema
        outputs, normal = (
            slice(len(schema.outputs())),
            Climatology.of(statistics.baseline_scaler, statistics),
        )
        events = Thresholds(
            scaled(thresholds[:, None], statistics)[:, outputs],
            ranks(thresholds, thresholds),
            ranks(statistics.bounds[:, outputs], thresholds),
        )
        return cls(
            model,
            Climatology.of(statistics.scaler, statistics),
            normal,
            stencil,
            scaled(statistics.bounds, statistics)[:, outputs],
            np.nanmean(normal.coefficients[0, outputs], (1, 2), float).astype(np.float32),
            schema.grid.area(),
            events if len(thresholds) else None,
            history,
            schema.grid.is_global,
            record.complete and not np.isnan(normal.coefficients).any(),
        )

    def sums(self, windows: Windows) -> dict[str, dict[str, Shaped[Array, "leads channels ..."]]]:
        """The `Totals` of one device's windows, for the model and then the `BASELINES`."""
        history, outputs = self.history, len(self.centre)
        images = _gather(windows.frames, windows.indices)
        unbounded = self._forecasts(windows, images[:, :history])
        forecasts = _clipped(jnp.stack([each[:, :, :outputs] for each in unbounded]), self.bounds)
        normal = forecasts[1 + BASELINES.index("climatology")]
        truth = images[:, history:, :outputs]
        metrics = metric_sums(forecasts, truth, normal, self.area, self.centre, self.complete)
        sums = {"metrics": metrics}
        if self.thresholds is not None and windows.ranks is not None:
            observed = rearrange(windows.ranks[..., :outputs], "n r c v -> n v r c")
            observed = observed[windows.indices[:, history - 1 :]]
            sums["events"] = _events(forecasts, observed, self.thresholds)

        def total(each: Array) -> Array:
            return each.sum(0, where=windows.counted.reshape(-1, *[1] * (each.ndim - 1)))

        return jax.tree.map(total, sums)

    def _forecasts(self, windows: Windows, history: Array) -> tuple[Array, ...]:
        past, future = windows.indices[:, : self.history], windows.indices[:, self.history :]

        def anomalies(climatology: Climatology, inputs: ClockInputs) -> Array:
            if inputs.anomalies is not None:
                return _gather(inputs.anomalies, past)
            return (history - climatology.at(inputs.clock[past])) / climatology.scale

        clock = windows.model.clock[windows.indices]
        departure = as_images(
            self.model(as_frames(anomalies(self.climatology, windows.model)), clock)
        )
        forecast = (
            self.climatology.at(clock[:, self.history :]) + self.climatology.scale * departure
        )
        return forecast, *baseline_forecasts(
            history[:, -1:],
            anomalies(self.normal, windows.normal),
            self.normal.at(windows.normal.clock[future]),
            self.normal.scale,
            self.stencil,
            self.wrap,
        )


# Between NumPy's small products, its BLAS threads would spin on the cores that JAX needs.
@threadpool_limits.wrap(1, "blas")
def sum_windows(
    model: Model,
    stencil: Float[np.ndarray, "2 size size inputs outputs"],
    statistics: Statistics,
    record: Record,
    starts: Int[np.ndarray, " windows"],
    history: int,
    horizon: int,
    thresholds: tuple[float, ...],
    most: int,
) -> Totals:
    """The totals of the windows that begin at `starts`, with at `most` so many on a device."""
    if not len(starts):
        return {}
    length, levels = history + horizon, np.array(thresholds, float)
    devices, numbers = Batches.of(len(starts), most, horizon * record.frames[0].size)
    scorer = devices.share(Scorer.of(model, stencil, statistics, record, history, levels))
    room = most_frames(starts.take(numbers, mode="clip"), length)

    def read(batch: np.ndarray) -> Windows:
        frames = starts.take(batch, mode="clip")[..., None] + np.arange(length)
        counted = batch < len(starts)
        return devices.distribute(read_windows(record, statistics, levels, frames, counted, room))

    return added(pipelined(read, partial(_mapped(devices), scorer), numbers))


def added(batches: Iterable[Totals]) -> Totals:
    """The sum over batches and over their first axis, the devices, in float64 and int64."""
    totals: Totals = {}
    for batch in batches:
        wide = jax.tree.map(lambda x: x.sum(0, np.dtype(f"{x.dtype.kind}8")), batch)
        totals = jax.tree.map(np.add, totals, wide) if totals else wide
    return totals


@lru_cache(maxsize=16)
def _mapped(devices: Devices) -> Callable:
    return devices.map(Scorer.sums)


def _gather(
    frames: Float[Array, "frames rows cols channels"], indices: Int[Array, "batch time"]
) -> Float[Array, "batch time channels rows cols"]:
    return as_images(frames[None])[0][indices]


def _clipped(
    images: Shaped[Array, "... channels rows cols"], bounds: Shaped[Array, "2 channels"]
) -> Shaped[Array, "... channels rows cols"]:
    low, high = (jnp.broadcast_to(bound[:, None, None], images.shape) for bound in bounds)
    return jnp.clip(images, low, high)


def _events(
    forecasts: Float[Array, "methods batch leads channels rows cols"],
    observed: Int[Array, "batch leads+1 channels rows cols"],
    thresholds: Thresholds,
) -> dict[str, Array]:
    """`observed` has the exact ranks of the last frame, which persistence takes, and the truth."""
    forecast = ranks(forecasts, rearrange(thresholds.levels, "k v -> k 1 1 1 v 1 1"))
    last, persistence = observed[:, :1], 1 + BASELINES.index("persistence")
    held = jnp.where(last < 0, forecast[persistence], _clipped(last, thresholds.bounds))
    return event_counts(forecast.at[persistence].set(held), observed[:, 1:], thresholds.ranks)
