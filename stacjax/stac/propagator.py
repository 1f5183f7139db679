"""The cache-based recurrent propagator."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from stacjax.layers.attention import read_slots
from stacjax.layers.dense import Affine, Dense, Tokens, side_by_side


class Memory(NamedTuple):
    """What the propagator carries from one segment to the next."""

    state: Tokens
    """In float32, since it is a running blend."""
    cache: Float[Array, "slots batch rows cols width"]
    """Past feature maps, newest first."""
    filled: Bool[Array, " slots"]


def empty_memory(slots: int, shape: tuple[int, ...], dtype: DTypeLike) -> Memory:
    """The memory before the first segment, for tokens of this shape."""
    return Memory(
        jnp.zeros(shape, jnp.float32), jnp.zeros((slots, *shape), dtype), jnp.zeros(slots, bool)
    )


class Propagator(NamedTuple):
    """Q_m = g * X_m + (1 - g) * tanh(W [Q_(m-1), read]), with the gate g = sigmoid(V X_m).

    `read` is X_m's attention over the cache. X_m then enters the cache, and the oldest map leaves.
    A cache with fewer slots than there are ages grows instead.
    """

    age_bias: Float[Array, " ages"]
    query_and_gate: Affine
    recall: Affine

    def __call__(self, memory: Memory, features: Tokens) -> Memory:
        ages, staying = self.age_bias[: len(memory.cache)], len(self.age_bias) - 1
        query, gate = jnp.split(self.query_and_gate(features), 2, -1)
        read = read_slots(query, memory.cache, ages, memory.filled)
        recalled = self.recall(jnp.concatenate([memory.state.astype(read.dtype), read], -1))
        gate = nn.sigmoid(gate.astype(jnp.float32))
        return Memory(
            state=gate * features + (1 - gate) * jnp.tanh(recalled.astype(jnp.float32)),
            cache=jnp.concatenate([features[None], memory.cache[:staying]]),
            filled=jnp.concatenate([jnp.ones(1, bool), memory.filled[:staying]]),
        )


class CachePropagator(nn.Module):
    """`Propagator`, with its weights."""

    @nn.compact
    def block(self, slots: int, width: int) -> Propagator:
        query = Dense(width, gain=0.3, name="query").affine(width)
        gate = Dense(width, gain=0.3, initial_bias=1.0, name="gate").affine(width)
        return Propagator(
            self.param("age_bias", nn.initializers.zeros, (slots,)),
            side_by_side(query, gate),
            Dense(width, name="recall").affine(2 * width),
        )

    def __call__(self, memory: Memory, features: Tokens) -> Memory:
        return self.block(len(memory.cache), features.shape[-1])(memory, features)
