"""Scores of events: whether a forecast reaches a threshold where the truth does.

A value's rank is the number of thresholds that it reaches, so it reaches one of them just when its
rank is at least that threshold's own. Ranks taken of the data as it was read are exact, however
its values are rounded on their way to a device.
"""

from collections.abc import Iterable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float, Int

from stacjax.layers.grouped import map_groups

CSI = "critical success index"

Values = TypeVar("Values", np.ndarray, jax.Array)


def ranks(values: Values, thresholds: Iterable) -> Values:
    """How many of the thresholds each value is at or above; -1 for a missing value."""
    missing = (values != values).astype(np.int16)
    return sum(((values >= level).astype(np.int16) for level in thresholds), -missing)


def event_counts(
    forecasts: Int[Array, "methods batch leads channels rows cols"],
    truth: Int[Array, "batch leads channels rows cols"],
    thresholds: Int[Array, " thresholds"],
) -> dict[str, Int[Array, "batch leads channels methods thresholds"]]:
    """From ranks, the cells where both reach a threshold, and where either does.

    Cells are not weighted, and one that is missing in the forecast or the truth is not counted.
    """

    def count(images: tuple[Array, Array]) -> dict[str, Array]:
        lower = jnp.minimum(*images)
        higher = jnp.where(lower < 0, lower, jnp.maximum(*images))
        return {
            name: jnp.sum(rank[:, :, None] >= thresholds[None, None, :, None], -1, jnp.int32)
            for name, rank in {"hits": lower, "events": higher}.items()
        }

    images = (rearrange(x, "m b t v r c -> (b t v) m (r c)") for x in (forecasts, truth[None]))
    counts = map_groups(count, tuple(images))
    return {name: each.reshape(*truth.shape[:3], *each.shape[1:]) for name, each in counts.items()}


def critical_success(
    totals: dict[str, Int[np.ndarray, "leads channels methods thresholds"]],
) -> Float[np.ndarray, "methods thresholds channels"]:
    """Hits over hits, misses and false alarms, at all leads; NaN where there is none of them."""
    with np.errstate(invalid="ignore"):
        return rearrange(totals["hits"].sum(0) / totals["events"].sum(0), "v m k -> m k v")
