"""Forms that take an accelerator fewer kernels. `forms` says which plain form each one equals."""

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array

from stacjax.layers import gaussian
from stacjax.layers.autodiff import saved
from stacjax.layers.norm import inverse_rms


def normed_pair_by_one_product(x: Array, normed: tuple, plain: tuple) -> tuple[Array, Array]:
    """The norm scales whole vectors, so it can follow one product for both layers."""
    flat, width = x.reshape(-1, x.shape[-1]), len(normed[1])
    kernel, bias = (jnp.concatenate(parts, -1) for parts in zip(normed, plain, strict=True))
    scale = jnp.where(jnp.arange(len(bias))[None] < width, inverse_rms(flat)[:, None], 1)
    y = (scale * saved(flat @ kernel.astype(x.dtype)) + bias[None]).astype(x.dtype)
    y = y.reshape(*x.shape[:-1], -1)
    return y[..., :width], y[..., width:]


def moments_in_one_pass(x: Array, y: Array) -> list[Array]:
    """With the products taken of weighted copies, one kernel reads x and y for all four moments."""
    rows, cols = map(gaussian.reach_for, x.shape[1:])
    shifts = gaussian.shifts(x, 1, rows), gaussian.shifts(y, 1, rows)
    taps = zip(gaussian.window(rows), *shifts, strict=True)
    terms = [(w * a, w * b, w * a * b, w * a * a + w * b * b) for w, a, b in taps]
    halves = [sum(rest, first) for first, *rest in zip(*terms, strict=True)]
    return [gaussian.smooth(half, 2, cols) for half in jax.lax.optimization_barrier(halves)]


def combine_by_sum(weights: Array, images: Array) -> Array:
    """A sum joins the kernel that reads it, which a matrix product would not."""
    return jnp.sum(rearrange(weights, "n k -> k n 1 1 1") * images[:, None], 0)
