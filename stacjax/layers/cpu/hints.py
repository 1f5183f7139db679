"""Ways to keep XLA's CPU backend from fusing what is faster apart."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

from stacjax.layers.autodiff import with_transpose

Axes = tuple[int, ...]

_SMALL = 2**12


def skip_unless(wanted: Array, function: Callable[..., Array], *arguments: Array) -> Array:
    """`function(*arguments)` if `wanted`, or else zeros, by a branch."""
    traced = jax.jit(function)
    shape = jax.eval_shape(traced, *arguments)
    return jax.lax.cond(wanted, traced, lambda *_: jnp.zeros_like(shape), *arguments)


def unfused(function: Callable[..., Array], *arguments: Array) -> Array:
    """`function(*arguments)`, with its arguments and its result written to memory.

    XLA otherwise recomputes a producer at each place that reads it, which makes two sums of 11
    shifts one of 121. On a CPU, JAX 0.10 drops a barrier before it fuses, but keeps a branch.
    """
    return skip_unless(jax.lax.optimization_barrier(jnp.array(True)), function, *arguments)


def hidden_start(start: Sequence[int]) -> list:
    """The start of a slice, which XLA cannot see to be constant."""
    return [*start[:-2], jax.lax.optimization_barrier(jnp.array(start[-2])), start[-1]]


def permute(x: Array, pattern: str, **sizes: int) -> Array:
    """`einops.rearrange`, for large arrays.

    XLA fuses a transpose with the reshape after it, and then divides to find every index. Kept
    apart from it, the transpose is up to ten times faster.
    """
    if x.size < _SMALL:
        return rearrange(x, pattern, **sizes)
    before, after = pattern.split(" -> ")
    axes, moved = (side.replace("(", "").replace(")", "").split() for side in (before, after))
    apart, result = (
        rearrange(np.broadcast_to(False, x.shape), f"{before} -> {side}", **sizes).shape
        for side in (" ".join(axes), after)
    )
    lengths = {axis: length for axis, length in zip(axes, apart, strict=True) if length > 1}
    axes, moved = list(lengths), [axis for axis in moved if axis in lengths]
    if axes == moved:
        return x.reshape(result)

    def move(source: list[str], target: list[str], shape: Axes) -> Callable[[Array], Array]:
        apart, order = tuple(map(lengths.get, source)), tuple(map(source.index, target))
        return partial(_transpose, apart=apart, order=order, result=shape)

    return with_transpose(move(axes, moved, result), move(moved, axes, x.shape), x)


@partial(jax.jit, static_argnames=("apart", "order", "result"))
def _transpose(x: Array, apart: Axes, order: Axes, result: Axes) -> Array:
    layout = Layout(tuple(range(len(order))))
    moved = unfused(lambda x: with_layout_constraint(x.reshape(apart).transpose(order), layout), x)
    return moved.reshape(result)
