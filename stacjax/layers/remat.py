"""What a rollout keeps for its backward pass."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array

_NAME = "costly"


def kept(x: Array) -> Array:
    """Mark a value that costs more to compute again than to store."""
    return checkpoint_name(x, _NAME)


@jax.custom_jvp
def kept_tanh(x: Array) -> Array:
    """tanh, whose result alone is stored: it gives the derivative too."""
    return kept(jnp.tanh(x))


@kept_tanh.defjvp
def _kept_tanh_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    y = kept(jnp.tanh(*primals))
    return y, (1 - y * y) * tangents[0]


def policy(recompute_all: bool) -> Callable | None:
    """For `jax.checkpoint`: store the values marked by `kept`, or nothing."""
    return None if recompute_all else jax.checkpoint_policies.save_only_these_names(_NAME)
