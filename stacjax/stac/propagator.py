"""The cache-based recurrent propagator."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from stacjax.layers.attention import read_slots
from stacjax.layers.dense import Dense, Tokens


class Memory(NamedTuple):
    """What the propagator carries from one segment to the next."""

    state: Tokens
    cache: Float[Array, "slots batch rows cols width"]
    """Past feature maps, newest first."""
    filled: Bool[Array, " slots"]


def empty_memory(slots: int, shape: tuple[int, ...], dtype: DTypeLike) -> Memory:
    """The memory before the first segment, for tokens of this shape."""
    return Memory(
        jnp.zeros(shape, dtype), jnp.zeros((slots, *shape), dtype), jnp.zeros(slots, bool)
    )


class CachePropagator(nn.Module):
    """Q_m = g * X_m + (1 - g) * tanh(W [Q_(m-1), read]), with the gate g = sigmoid(V X_m).

    `read` is X_m's attention over the cache. X_m then enters the cache, and the oldest map leaves.
    """

    @nn.compact
    def __call__(self, memory: Memory, features: Tokens) -> Memory:
        width = features.shape[-1]
        age_bias = self.param("age_bias", nn.initializers.zeros, memory.filled.shape)
        query = Dense(width, gain=0.3, name="query")(features)
        read = read_slots(query, memory.cache, age_bias, memory.filled)
        past = jnp.tanh(Dense(width, name="recall")(jnp.concatenate([memory.state, read], -1)))
        gate = nn.sigmoid(Dense(width, gain=0.3, initial_bias=1.0, name="gate")(features))
        return Memory(
            state=gate * features + (1 - gate) * past,
            cache=jnp.concatenate([features[None], memory.cache[:-1]]),
            filled=jnp.concatenate([jnp.ones(1, bool), memory.filled[:-1]]),
        )
