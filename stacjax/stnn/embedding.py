"""The delay embedding of the STI equation, and its cutting into tokens."""

import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float, Int


def delay_vectors(
    series: Float[Array, "variables times"],
    columns: Int[Array, " columns"],
    start: Int[Array, ""] | int,
    length: int,
) -> Float[Array, "columns {length}"]:
    """Y^t = (y^t, ..., y^(t+L-1)) at t = `start`, with each of `columns` in turn as y."""
    return series[columns[:, None], start + jnp.arange(length)[None]]


def in_patches(values: Float[Array, "*lead times"], count: int) -> Float[Array, "*lead count _"]:
    """`count` equal runs of neighbouring times, with zeros before the first to fill them."""
    spare = [(0, 0)] * (values.ndim - 1) + [(-values.shape[-1] % count, 0)]
    return rearrange(jnp.pad(values, spare), "... (count each) -> ... count each", count=count)
