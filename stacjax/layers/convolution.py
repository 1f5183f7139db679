"""Convolutions on a grid whose columns may wrap round."""

from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stacjax.layers.backend import on_accelerator
from stacjax.layers.dense import Affine, add_bias
from stacjax.layers.remat import kept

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

    A dense layer on the result is a convolution. Inside a `lax.scan` on CPU, its gradient is over
    ten times faster than that of `lax.conv`.
    """
    _, rows, cols, _ = x.shape
    padded = pad_grid(x, size // 2, wrap, mode)
    shifts = [padded[:, i : i + rows, j : j + cols] for i in range(size) for j in range(size)]
    return jnp.concatenate(shifts, axis=-1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Convolution:
    """A 3 x 3 convolution with zeros beyond the grid: `layer` of each cell's `neighbourhoods`."""

    layer: Affine
    wrap: bool = field(metadata={"static": True})

    def __call__(self, x: Grid) -> Float[Array, "batch rows cols features"]:
        if not on_accelerator():
            return self.layer(neighbourhoods(x, 3, self.wrap))
        kernel = self.layer.kernel.astype(x.dtype).reshape(3, 3, x.shape[-1], -1)
        padded = pad_grid(x, 1, self.wrap, "constant")
        axes = "NHWC", "HWIO", "NHWC"
        y = jax.lax.conv_general_dilated(padded, kernel, (1, 1), "VALID", dimension_numbers=axes)
        return kept(add_bias(y, self.layer.bias))
