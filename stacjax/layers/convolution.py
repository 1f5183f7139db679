"""Convolutions on a grid whose columns may wrap round."""

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

Grid = Float[Array, "batch rows cols inputs"]
Kernel = Float[Array, "size size inputs outputs"]

STENCIL_SIZE = 5


def pad_grid(x: Grid, margin: int, wrap: bool, mode: str) -> Float[Array, "batch _ _ inputs"]:
    """Add a margin in `jnp.pad`'s `mode`, or from the far side for columns that wrap."""
    none, both = (0, 0), (margin, margin)
    x = jnp.pad(x, (none, none, both, none), "wrap" if wrap else mode)
    return jnp.pad(x, (none, both, none, none), mode)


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


def apply_stencil(
    frames: Float[Array, "batch history rows cols channels"], kernel: Kernel, wrap: bool
) -> Float[Array, "batch leads rows cols channels"]:
    """Map frames to frames by one stencil shared by all cells, repeating the grid's edges.

    Equal to `neighbourhoods(..., "edge") @ kernel` with time folded into channels. Least-squares
    stencils have large weights that nearly cancel, hence the full precision.
    """
    folded = rearrange(frames, "b t r c v -> b r c (t v)")
    result = jax.lax.conv_general_dilated(
        pad_grid(folded, kernel.shape[0] // 2, wrap, "edge"),
        kernel,
        window_strides=(1, 1),
        padding="VALID",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    )
    return rearrange(result, "b r c (t v) -> b t r c v", v=frames.shape[-1])


def stencil_forecast(
    frames: Float[Array, "batch history rows cols channels"],
    kernels: Float[Array, "2 size size inputs outputs"],
    wrap: bool,
    leads: int,
) -> Float[Array, "batch leads rows cols channels"]:
    """Any number of leads: the first kernel's, then the second applied to its own output."""
    history, reach = frames.shape[1], kernels.shape[-1] // frames.shape[-1]

    def advance(known: Array, index: Array) -> tuple[Array, Array]:
        block = apply_stencil(known, kernels[index], wrap)
        return jnp.concatenate([known, block], axis=1)[:, -history:], block

    _, blocks = jax.lax.scan(advance, frames, jnp.arange(-(-leads // reach)).clip(0, 1))
    return rearrange(blocks, "n b t r c v -> b (n t) r c v")[:, :leads]
