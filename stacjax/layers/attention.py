"""Attention over a token grid, and over the slots of a cache."""

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from stacjax.layers.dense import Dense, Tokens


class SelfAttention(nn.Module):
    """Multi-head softmax(Q K^T / sqrt(d)) V among all the tokens of a grid."""

    heads: int

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        _, rows, _, width = x.shape
        projected = Dense(3 * width, name="project")(x)
        query, key, value = rearrange(
            projected, "b r c (role h d) -> role b (r c) h d", role=3, h=self.heads
        )
        mixed = jax.nn.dot_product_attention(query, key, value)
        merged = rearrange(mixed, "b (r c) h d -> b r c (h d)", r=rows)
        return Dense(width, gain=0.3, name="merge")(merged)


def read_slots(
    query: Float[Array, "*place width"],
    slots: Float[Array, "slots *place width"],
    bias: Float[Array, " slots"],
    filled: Bool[Array, " slots"],
) -> Float[Array, "*place width"]:
    """Each place attends to its own filled slots, which are both keys and values.

    With no slot filled the result is zero.
    """
    per_slot = (-1,) + (1,) * query.ndim
    scores = jnp.sum(query[None] * slots, -1, keepdims=True, dtype=jnp.float32)
    scores = scores / query.shape[-1] ** 0.5 + bias.reshape(per_slot)
    weights = jax.nn.softmax(scores, axis=0, where=filled.reshape(per_slot))
    return jnp.sum(weights.astype(slots.dtype) * slots, axis=0)
