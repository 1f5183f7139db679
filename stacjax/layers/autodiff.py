"""How gradients are taken: what a rollout saves for its backward pass, and custom transposes."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array

_NAME = "costly"


def saved(x: Array) -> Array:
    """Mark a value that costs more to compute again than to store."""
    return checkpoint_name(x, _NAME)


def checkpointed(step: Callable, recompute_all: bool) -> Callable:
    """A scan's step that stores only the values marked by `saved`, or nothing."""
    policy = None if recompute_all else jax.checkpoint_policies.save_only_these_names(_NAME)
    return jax.checkpoint(step, prevent_cse=False, policy=policy)


@jax.custom_jvp
def tanh(x: Array) -> Array:
    """`jnp.tanh`, whose result alone is saved: it gives the derivative too."""
    return saved(jnp.tanh(x))


@tanh.defjvp
def _tanh_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    y = saved(jnp.tanh(*primals))
    return y, (1 - y * y) * tangents[0]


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
