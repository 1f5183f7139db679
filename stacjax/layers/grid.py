"""The neighbours of each cell, on a grid whose columns may wrap round."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Grid = Float[Array, "batch rows cols inputs"]


def pad_grid(x: Array, margin: int, wrap: bool, mode: str, axis: int = 1) -> Array:
    """Add a margin in `jnp.pad`'s `mode`, or from the far side for columns that wrap.

    The rows are along `axis`, and the columns along the next.
    """
    for padded, how in ((axis + 1, "wrap" if wrap else mode), (axis, mode)):
        x = jnp.pad(x, [(margin * (n == padded),) * 2 for n in range(x.ndim)], how)
    return x


@partial(jax.jit, static_argnums=(1, 2, 3))  # So that many uses are traced once.
def neighbourhoods(
    x: Grid, size: int, wrap: bool, mode: str = "constant"
) -> Float[Array, "batch rows cols _"]:
    """Each cell's size x size neighbours side by side, in (row, column, channel) order.

    A dense layer on the result is a convolution.
    """
    _, rows, cols, _ = x.shape
    padded = pad_grid(x, size // 2, wrap, mode)
    shifts = [padded[:, i : i + rows, j : j + cols] for i in range(size) for j in range(size)]
    return jnp.concatenate(shifts, axis=-1)
