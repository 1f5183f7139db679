"""Attention over a token grid, and over the slots of a cache."""

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from stacjax.layers.backend import on_accelerator
from stacjax.layers.blocked_attention import Mixed, Roles, attend_in_blocks
from stacjax.layers.dense import Dense, Tokens
from stacjax.layers.remat import kept


class SelfAttention(nn.Module):
    """Multi-head softmax(Q K^T / sqrt(d)) V among all the tokens of a grid."""

    heads: int

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        _, rows, _, width = x.shape
        projected = Dense(3 * width, name="project")(x)
        tokens = rearrange(projected, "b r c (role h d) -> b (r c) role h d", role=3, h=self.heads)
        mixed = attend_whole(tokens) if on_accelerator() else attend_in_blocks(tokens)
        merged = rearrange(mixed, "b (r c) h d -> b r c (h d)", r=rows)
        return Dense(width, gain=0.3, name="merge")(merged)


def attend_whole(tokens: Roles) -> Mixed:
    """All the scores at once, which suits an accelerator."""
    return kept(jax.nn.dot_product_attention(*jnp.unstack(tokens, axis=2)))


def read_slots(
    query: Float[Array, "*place width"],
    slots: Float[Array, "slots *place width"],
    bias: Float[Array, " slots"],
    filled: Bool[Array, " slots"],
) -> Float[Array, "*place width"]:
    """Each place attends to its own filled slots, which are both keys and values.

    With no slot filled the result is zero.
    """
    # Slot by slot and in two axes, the sums are several times faster on CPU.
    flat, each = query.reshape(-1, query.shape[-1]), slots.reshape(len(slots), -1, query.shape[-1])
    scores = jnp.stack([jnp.sum(flat * slot, 1, dtype=jnp.float32) for slot in each])
    scores = scores / query.shape[-1] ** 0.5 + bias[:, None]
    weights = kept(jax.nn.softmax(kept(scores), axis=0, where=filled[:, None])).astype(slots.dtype)
    parts = [weight[:, None] * slot for weight, slot in zip(weights, each, strict=True)]
    return sum(parts[1:], parts[0]).reshape(query.shape)
