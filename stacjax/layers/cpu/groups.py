"""Functions of many frames for a CPU: a few at a time, so that they stay in its cache."""

from collections.abc import Callable

import jax
from jaxtyping import PyTree

from stacjax.layers.backend import largest_divisor

_VALUES_A_GROUP = 2**15


def map_in_groups(
    function: Callable[[PyTree], PyTree], frames: PyTree, most: int | None = None
) -> PyTree:
    """`function(frames)`, on at most `most` at a time; by default, what the fastest cache holds."""
    first = jax.tree.leaves(frames)[0]
    count = len(first)
    group = largest_divisor(count, most or _VALUES_A_GROUP * count // first.size)
    if group == count:
        return function(frames)
    groups = jax.tree.map(lambda x: x.reshape(-1, group, *x.shape[1:]), frames)
    return jax.tree.map(lambda y: y.reshape(count, *y.shape[2:]), jax.lax.map(function, groups))
