"""Functions of many frames, which a device may take in groups."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from einops import reduce
from jaxtyping import Array, Float, PyTree

from stacjax.layers.forms import replaceable

Score = Callable[[Array, PyTree, PyTree], tuple[Array, PyTree]]


@replaceable
def map_groups(
    function: Callable[[PyTree], PyTree], frames: PyTree, most: int | None = None
) -> PyTree:
    """`function(frames)`, for one that treats each place on the first axis alone.

    A device that takes them in groups puts at most `most` places in each.
    """
    return function(frames)


def sum_over_frames(
    score: Score, x: Float[Array, "batch time ..."], each: PyTree, shared: PyTree
) -> tuple[Float[Array, " batch"], PyTree]:
    """`score(x, each, shared)` of every frame, added up for each example.

    `each` has arrays that begin with the batch and time, like `x`, and `score` gets those two as
    one axis. Only its first result has a gradient, and only in `x`.
    """
    frames = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), (x, each))
    scores = _score_groups(score, *frames, shared)
    return jax.tree.map(lambda array: reduce(array, "(b t) -> b", "sum", b=len(x)), scores)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _score_groups(score: Score, x: Array, each: PyTree, shared: PyTree) -> tuple[Array, PyTree]:
    return map_groups(lambda group: score(group[0], group[1], shared), (x, each))


@_score_groups.defjvp
def _score_groups_jvp(score: Score, primals: tuple, tangents: tuple) -> tuple[PyTree, PyTree]:
    """A group's gradient is taken at once, so that nothing else of it need be stored."""
    x, each, shared = primals

    def with_gradient(group: tuple) -> tuple:
        total, pull_back, rest = jax.vjp(
            lambda x: score(x, group[1], shared), group[0], has_aux=True
        )
        return total, rest, *pull_back(jnp.ones_like(total))

    total, rest, gradient = map_groups(with_gradient, (x, each))
    change = jnp.sum(gradient * tangents[0], tuple(range(1, x.ndim)))
    return (total, rest), (change, jax.tree.map(jnp.zeros_like, rest))
