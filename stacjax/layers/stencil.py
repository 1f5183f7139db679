"""The linear forecast: one small stencil from past frames to future ones, shared by all cells."""

import math

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.backend import on_accelerator, permute, unfused
from stacjax.layers.convolution import pad_grid

STENCIL_SIZE = 5

# A CPU takes the rows in bands whose products have about this many values, to stay in its cache.
_VALUES_A_BAND = 2**20


def apply_stencil(
    images: Float[Array, "batch history channels rows cols"],
    kernel: Float[Array, "size size inputs outputs"],
    wrap: bool,
) -> Float[Array, "batch leads channels rows cols"]:
    """Convolve, with time folded into channels, repeating the grid's edges.

    One matrix product takes the images' shifts along the rows to a result for each column of the
    kernel, and those add up shifted along the columns. Unlike `lax.conv`, this is as fast with few
    channels as with many. The weights are large and nearly cancel, hence the full precision.
    """
    (batch, _, channels, rows, cols), (size, *_, outputs) = images.shape, kernel.shape
    wanted = math.ceil(batch * rows * cols * size * outputs / _VALUES_A_BAND)
    height = rows if on_accelerator() else math.ceil(rows / wanted)
    bands = math.ceil(rows / height)
    padded = pad_grid(rearrange(images, "b t v r c -> (t v) b r c"), size // 2, wrap, "edge", 2)
    padded = jnp.pad(padded, ((0, 0), (0, 0), (0, bands * height - rows), (0, 0)))
    matrix = rearrange(kernel, "i j x y -> (j y) (i x)")

    def add_columns(parts: Array) -> Array:
        parts = parts.reshape(size, outputs, batch, height, -1)
        return sum((parts[j, ..., j : j + cols] for j in range(1, size)), parts[0, ..., :cols])

    def band(top: Array) -> Array:
        strip = jax.lax.dynamic_slice_in_dim(padded, top, height + size - 1, axis=2)
        shifts = unfused(
            lambda x: jnp.concatenate([x[:, :, i : i + height] for i in range(size)]), strip
        )
        parts = jnp.matmul(matrix, shifts.reshape(matrix.shape[1], -1), precision="highest")
        return unfused(add_columns, parts)

    result = jax.lax.map(band, height * jnp.arange(bands))
    return permute(result, "n (t v) b r c -> b t v (n r) c", v=channels)[..., :rows, :]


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

    def advance(known: Array, _: None) -> tuple[Array, Array]:
        block = apply_stencil(known, kernels[1, ..., : left * channels], wrap)
        return jnp.concatenate([known, block], axis=1)[:, -history:], block

    known = jnp.concatenate([images, first], axis=1)[:, -history:]
    _, blocks = jax.lax.scan(advance, known, length=math.ceil(left / first.shape[1]))
    onward = rearrange(blocks, "n b t v r c -> b (n t) v r c")[:, :left]
    return jnp.concatenate([first, onward], axis=1)
