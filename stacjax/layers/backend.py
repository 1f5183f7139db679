"""The kind of device, and ways to steer XLA on each. None of them changes a result."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

Result = TypeVar("Result")
Axes = tuple[int, ...]

SWITCH = "STACJAX_AS_ACCELERATOR"
"""Set to 1 in the environment, it has a CPU take an accelerator's path."""

_SMALL = 2**12


def on_accelerator() -> bool:
    """Whether to take an accelerator's path."""
    return os.environ.get(SWITCH) == "1" or jax.default_backend() != "cpu"


def unfused(function: Callable[..., Result], *arguments: object) -> Result:
    """`function(*arguments)`, with its arguments and its result written to memory.

    XLA otherwise recomputes a producer at each place that reads it, which makes two sums of 11
    shifts one of 121. On CPU, JAX 0.10 drops a barrier before it fuses, but keeps a branch.
    """
    if on_accelerator():
        return jax.lax.optimization_barrier(function(*arguments))
    traced = jax.jit(function)
    shapes = jax.eval_shape(traced, *arguments)
    return jax.lax.cond(
        jax.lax.optimization_barrier(jnp.array(True)),
        traced,
        lambda *_: jax.tree.map(jnp.zeros_like, shapes),
        *arguments,
    )


def stored(arrays: Result) -> Result:
    """On an accelerator, have XLA write these once, and not compute them again for each reader."""
    return jax.lax.optimization_barrier(arrays) if on_accelerator() else arrays


def traced_once(function: Callable[..., Result]) -> Callable[..., Result]:
    """On a CPU, many calls share one trace. An accelerator's `pool_gradients` must see each."""
    traced = jax.jit(function)
    return lambda *arguments: (function if on_accelerator() else traced)(*arguments)


def zero_unless(wanted: Array | None, function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)` if `wanted` is true or None. A GPU would have to ask its host to branch."""
    if wanted is None:
        return function(x)
    if on_accelerator():
        return wanted * function(x)
    traced = jax.jit(function)
    return jax.lax.cond(wanted, traced, lambda x: jnp.zeros_like(jax.eval_shape(traced, x)), x)


def with_transpose(
    forward: Callable[[Array], Array], backward: Callable[[Array], Array], x: Array
) -> Array:
    """`forward(x)`, a linear map of constants, whose gradient is to be computed by `backward`.

    Unlike `jax.custom_vjp`, this leaves forward-mode derivatives working.
    """

    @jax.custom_jvp
    def apply(x: Array) -> Array:
        return forward(x)

    @apply.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple:
        y = forward(*primals)
        return y, *jax.linear_transpose(backward, y)(*tangents)

    return apply(x)


def permute(x: Array, pattern: str, **sizes: int) -> Array:
    """`einops.rearrange`, for large arrays.

    XLA fuses a transpose with the reshape after it, and then divides to find every index. Kept
    apart from it, the transpose is up to ten times faster.
    """
    if on_accelerator() or x.size < _SMALL:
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


def padded(x: Array, shape: Sequence[int], start: Sequence[int] = (), fill: float = 0.0) -> Array:
    """`jnp.pad` to `shape`. It and `corner` copy whole rows, where a pad would test every index."""
    if tuple(shape) == x.shape:
        return x
    return jax.lax.dynamic_update_slice(
        jnp.full(shape, fill, x.dtype),
        x,
        _hidden(start or x.ndim * [0]),
        allow_negative_indices=False,
    )


def corner(x: Array, shape: Sequence[int]) -> Array:
    """The first `shape` entries along each axis."""
    if tuple(shape) == x.shape:
        return x
    return jax.lax.dynamic_slice(x, _hidden(x.ndim * [0]), shape, allow_negative_indices=False)


def _hidden(start: Sequence[int]) -> list:
    """The start of a slice, which XLA cannot see to be constant."""
    if on_accelerator():
        return list(start)
    return [*start[:-2], jax.lax.optimization_barrier(jnp.array(start[-2])), start[-1]]


def largest_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` up to `limit`, and at least 1."""
    return max((n for n in range(1, number + 1) if number % n == 0 and n <= limit), default=1)
