"""The linear forecast: one small stencil from past frames to future ones, shared by all cells."""

import math

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.forms import replaceable
from stacjax.layers.grid import pad_grid

STENCIL_SIZE = 5


@replaceable
def apply_stencil(
    images: Float[Array, "batch history channels rows cols"],
    kernel: Float[Array, "size size inputs outputs"],
    wrap: bool,
) -> Float[Array, "batch leads channels rows cols"]:
    """Convolve, with time folded into channels, repeating the grid's edges.

    The weights are large and nearly cancel, hence the full precision.
    """
    planes = rearrange(images, "b t v r c -> b (t v) r c")
    padded = pad_grid(planes, len(kernel) // 2, wrap, "edge", axis=2)
    result = jax.lax.conv_general_dilated(
        padded, kernel, (1, 1), "VALID", None, None, ("NCHW", "HWIO", "NCHW"), precision="highest"
    )
    return rearrange(result, "b (t v) r c -> b t v r c", v=images.shape[2])


def stencil_forecast(
    images: Float[Array, "batch history channels rows cols"],
    kernels: Float[Array, "2 size size inputs outputs"],
    wrap: bool,
    leads: int,
) -> Float[Array, "batch leads channels rows cols"]:
    """Any number of leads: the first kernel's, then the second applied to its own output."""
    _, history, channels, _, _ = images.shape
    first = apply_stencil(images, kernels[0, ..., : leads * channels], wrap)
    left = leads - first.shape[1]
    if not left:
        return first

    def advance(recent: Array, _: None) -> tuple[Array, Array]:
        block = apply_stencil(recent, kernels[1, ..., : left * channels], wrap)
        return jnp.concatenate([recent, block], axis=1)[:, -history:], block

    recent = jnp.concatenate([images, first], axis=1)[:, -history:]
    _, blocks = jax.lax.scan(advance, recent, length=math.ceil(left / first.shape[1]))
    onward = rearrange(blocks, "n b t v r c -> b (n t) v r c")[:, :left]
    return jnp.concatenate([first, onward], axis=1)
