"""Attention over a token grid, and over the slots of a cache."""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from stacjax.layers.autodiff import saved
from stacjax.layers.dense import Affine, Dense, Tokens
from stacjax.layers.forms import replaceable

_NEVER = -1e30
"""The score of an empty slot. It is finite, so that an empty cache gives no NaN."""


class Attention(NamedTuple):
    """Multi-head softmax(Q K^T / sqrt(d)) V among all the tokens of a grid."""

    project: Affine
    merge: Affine
    heads: int

    def __call__(self, x: Tokens) -> Tokens:
        tokens = rearrange(
            self.project(x), "b r c (role h d) -> b (r c) role h d", role=3, h=self.heads
        )
        return self.merge(rearrange(attend(tokens), "b (r c) h d -> b r c (h d)", r=x.shape[1]))


class SelfAttention(nn.Module):
    """The weights of `Attention`."""

    heads: int

    @nn.compact
    def block(self, width: int) -> Attention:
        project, merge = Dense(3 * width, name="project"), Dense(width, gain=0.3, name="merge")
        return Attention(project.affine(width), merge.affine(width), self.heads)


@replaceable
def attend(
    tokens: Float[Array, "batch tokens 3 heads size"],
) -> Float[Array, "batch tokens heads size"]:
    """softmax(Q K^T / sqrt(d)) V, with all the scores at once."""
    mixed = _attend(*rearrange(tokens, "b n role h d -> role b h n d"))
    return rearrange(mixed, "b h n d -> b n h d")


def _weights(query: Array, key: Array) -> Array:
    scores = jnp.matmul(query, key.mT, preferred_element_type=jnp.float32)
    return jax.nn.softmax(scores * query.shape[-1] ** -0.5).astype(query.dtype)


@jax.custom_jvp
def _attend(query: Array, key: Array, value: Array) -> Array:
    return _weights(query, key) @ value


@_attend.defjvp
def _attend_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """With P the weights and C = P * dS, the change is C V - sum(C) P V + P dV.

    So the gradient reads P as it was rounded, and has no sum over a square array.
    """
    (query, key, value), (query_dot, key_dot, value_dot) = primals, tangents
    weights = _weights(query, key)
    mixed, scale = saved(weights @ value), query.shape[-1] ** -0.5
    change = weights * (scale * query_dot @ key.mT + query @ (scale * key_dot).mT)
    total = change.astype(jnp.float32).sum(-1, keepdims=True)
    return mixed, change @ value - (total * mixed).astype(mixed.dtype) + weights @ value_dot


def read_slots(
    query: Float[Array, "*place width"],
    slots: Float[Array, "slots *place width"],
    bias: Float[Array, " slots"],
    filled: Bool[Array, " slots"],
) -> Float[Array, "*place width"]:
    """Each place attends to its own filled slots, which are both keys and values.

    With no slot filled the result is zero.
    """
    if len(slots) == 0:
        return jnp.zeros_like(query)
    if len(slots) == 1:
        return jnp.where(filled[0], slots[0], 0)
    # Slot by slot and in two axes, the sums are several times faster on CPU, and an accelerator
    # takes the softmax in the kernel that reads the slots.
    width = query.shape[-1]
    flat, each = query.reshape(-1, width).astype(jnp.float32), slots.reshape(len(slots), -1, width)
    scores = [
        jnp.where(full, saved(jnp.sum(flat * slot, 1)) / width**0.5 + offset, _NEVER)
        for slot, offset, full in zip(each, bias, filled, strict=True)
    ]
    top = jax.lax.stop_gradient(reduce(jnp.maximum, scores))
    weights = [jnp.exp(score - top) for score in scores]
    share = filled.any() / sum(weights)
    parts = [saved(share * w)[:, None] * slot for w, slot in zip(weights, each, strict=True)]
    return sum(parts[1:], parts[0]).astype(query.dtype).reshape(query.shape)
