"""Functions of many frames: on a CPU a few at a time, so that they stay in its cache."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from stacjax.layers.backend import largest_divisor, on_accelerator

Score = Callable[[Array, PyTree, PyTree], tuple[Array, PyTree]]

_VALUES_A_GROUP = 2**15


def map_groups(
    function: Callable[[PyTree], PyTree], frames: PyTree, most: int | None = None
) -> PyTree:
    """`function(frames)`, for one that treats each place on the first axis alone.

    A CPU takes at most `most` places at a time; by default, what its fastest cache holds.
    """
    first = jax.tree.leaves(frames)[0]
    count = len(first)
    group = largest_divisor(count, most or _VALUES_A_GROUP * count // first.size)
    if on_accelerator() or group == count:
        return function(frames)
    groups = jax.tree.map(lambda x: x.reshape(-1, group, *x.shape[1:]), frames)
    return jax.tree.map(lambda y: y.reshape(count, *y.shape[2:]), jax.lax.map(function, groups))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def score_groups(
    score: Score, x: Float[Array, "count ..."], each: PyTree, shared: PyTree
) -> tuple[Float[Array, " count"], PyTree]:
    """`score(x, each, shared)` by `map_groups`. Only its first result has a gradient, in `x`.

    The gradient of a group is taken at once, so that nothing else need be kept of it.
    """
    return map_groups(lambda group: score(group[0], group[1], shared), (x, each))


@score_groups.defjvp
def _score_groups_jvp(score: Score, primals: tuple, tangents: tuple) -> tuple[PyTree, PyTree]:
    x, each, shared = primals

    def with_gradient(group: tuple) -> tuple:
        total, pull_back, rest = jax.vjp(
            lambda x: score(x, group[1], shared), group[0], has_aux=True
        )
        return total, rest, *pull_back(jnp.ones_like(total))

    total, rest, gradient = map_groups(with_gradient, (x, each))
    change = jnp.sum(gradient * tangents[0], tuple(range(1, x.ndim)))
    return (total, rest), (change, jax.tree.map(jnp.zeros_like, rest))
