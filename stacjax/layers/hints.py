"""Simple operations, in ways that steer XLA to faster code. None of them changes a result."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, PyTree

from stacjax.layers.forms import replaceable


@replaceable
def stored(arrays: PyTree) -> PyTree:
    """Arrays that are better written to memory once than computed again for each reader."""
    return arrays


@replaceable
def permute(x: Array, pattern: str, **sizes: int) -> Array:
    """`einops.rearrange`, for large arrays."""
    return rearrange(x, pattern, **sizes)


@replaceable
def zero_unless(wanted: Array, function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)` if `wanted`, or else zeros. A GPU would have to ask its host to branch."""
    return wanted * function(x)


def traced_once(function: Callable) -> Callable:
    """Mark a function that is called many times on the same shapes, so that it compiles sooner."""
    return lambda *arguments: share_trace(function)(*arguments)


@replaceable
def share_trace(function: Callable) -> Callable:
    """The plain form traces each call, since `pool_gradients` must see them all."""
    return function


def padded(x: Array, shape: Sequence[int], start: Sequence[int] = (), fill: float = 0.0) -> Array:
    """`jnp.pad` to `shape`. It and `cropped` copy whole rows, where a pad tests every index."""
    if tuple(shape) == x.shape:
        return x
    canvas, start = jnp.full(shape, fill, x.dtype), start or x.ndim * [0]
    return jax.lax.dynamic_update_slice(canvas, x, slice_start(start), allow_negative_indices=False)


def cropped(x: Array, shape: Sequence[int]) -> Array:
    """The first `shape` entries along each axis."""
    if tuple(shape) == x.shape:
        return x
    return jax.lax.dynamic_slice(x, slice_start(x.ndim * [0]), shape, allow_negative_indices=False)


@replaceable
def slice_start(start: Sequence[int]) -> list:
    return list(start)
