"""Attention for a CPU: one head and a block of queries at a time, to stay in its cache."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stacjax.layers.autodiff import saved
from stacjax.layers.cpu.hints import permute, unfused

_SCORES_A_BLOCK, _FEWEST_QUERIES = 2**17, 128


def attend_in_blocks(
    tokens: Float[Array, "batch tokens 3 heads size"],
) -> Float[Array, "batch tokens heads size"]:
    """softmax(Q K^T / sqrt(d)) V, in memory that grows linearly with the tokens."""
    batch, count, _, heads, size = tokens.shape
    blocks = math.ceil(count / max(_SCORES_A_BLOCK / count, _FEWEST_QUERIES))
    query, key, value = permute(tokens, "b n role h d -> role (b h) n d")
    query = jnp.pad(query * size**-0.5, ((0, 0), (0, -count % blocks), (0, 0)))
    mixed = _attend(query.reshape(batch * heads, blocks, -1, size), key, value)
    return permute(mixed.reshape(batch, heads, -1, size)[:, :, :count], "b h n d -> b n h d")


@jax.custom_jvp
def _attend(queries: Array, key: Array, value: Array) -> Array:
    return _attend_with_normaliser(queries, key, value)[0]


def _attend_with_normaliser(queries: Array, key: Array, value: Array) -> tuple[Array, Array]:
    def mix(key: Array, value: Array, query: Array) -> tuple[Array, Array]:
        scores = (query @ key.T).astype(jnp.float32)
        top = scores.max(1, keepdims=True)
        weights = unfused(lambda scores, top: jnp.exp(scores - top), scores, top)
        total = weights.sum(1, keepdims=True)
        mixed = weights.astype(value.dtype) @ value / total
        return mixed.astype(value.dtype), top + jnp.log(total)

    def head(arrays: tuple) -> tuple[Array, Array]:
        return jax.lax.map(partial(mix, *arrays[1:]), arrays[0])

    return jax.lax.map(head, (queries, key, value))


@_attend.defjvp
def _attend_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """With P the weights and C = P * dS, the change is C V - sum(C) P V + P dV.

    Each block's P is computed again from its normaliser, so that it need not be stored.
    """
    mixed, normaliser = map(saved, _attend_with_normaliser(*primals))

    def head(arrays: tuple) -> tuple[Array, ...]:
        key, value, key_dot, value_dot, *blocks = arrays

        # The factors are so arranged that no product in the gradient transposes a square one.
        @partial(jax.checkpoint, prevent_cse=False)
        def block(arrays: list) -> tuple[Array, ...]:
            query, query_across, query_dot, normaliser = arrays
            weights = unfused(
                lambda s, n: jnp.exp(s - n).astype(s.dtype), query @ key.T, normaliser
            )
            change = weights * (query_dot @ key.T + jnp.einsum("dq,dk->qk", query_across, key_dot))
            return change @ value, change.sum(1), jnp.einsum("dk,qk->dq", value_dot, weights)

        return jax.lax.map(block, blocks)

    (queries, key, value), (queries_dot, *others_dot) = primals, tangents
    across = (permute(x, "h n d -> h d n") for x in others_dot)
    blocks = queries, permute(queries, "h m q d -> h m d q"), queries_dot, normaliser
    own, total, moved = jax.lax.map(head, (key, value, *across, *blocks))
    return mixed, own - total[..., None] * mixed + permute(moved, "h m d q -> h m q d")
