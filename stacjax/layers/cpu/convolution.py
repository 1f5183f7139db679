"""Convolutions for a CPU, as shifted copies that are multiplied or added up."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array

from stacjax.layers.cpu.hints import permute, unfused
from stacjax.layers.gaussian import smooth
from stacjax.layers.grid import neighbourhoods, pad_grid

_VALUES_A_BAND = 2**20


def convolve_by_product(x: Array, layer: Callable[[Array], Array], wrap: bool) -> Array:
    """Inside a `lax.scan`, its gradient is over ten times faster than that of `lax.conv`."""
    return layer(neighbourhoods(x, 3, wrap))


def blur_in_two_passes(images: Array, rows: int, cols: int) -> Array:
    """Each pass is written to memory, so that nothing which reads it computes it again."""
    half = unfused(partial(smooth, axis=1, reach=rows), images)
    return unfused(partial(smooth, axis=2, reach=cols), half)


def stencil_by_bands(images: Array, kernel: Array, wrap: bool) -> Array:
    """By bands of rows that stay in the cache. Unlike `lax.conv`, it is fast with few channels.

    One matrix product takes the images' shifts along the rows to a result for each column of the
    kernel, and those add up shifted along the columns.
    """
    (batch, _, channels, rows, cols), (size, *_, outputs) = images.shape, kernel.shape
    wanted = math.ceil(batch * rows * cols * size * outputs / _VALUES_A_BAND)
    height = math.ceil(rows / wanted)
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
