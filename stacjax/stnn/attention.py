"""Continuous attention, which has no softmax."""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense

Queries = Float[Array, "*batch queries width"]
Keys = Float[Array, "*batch keys width"]


def attend(
    query: Queries, key: Keys, value: Keys, masked: bool = False, softmax: bool = False
) -> Queries:
    """(Q K^T / sqrt(d)) V over the number of keys, or with `softmax` the usual attention.

    With `masked`, a query sees only the keys up to its own place.
    """
    query, count = query / query.shape[-1] ** 0.5, key.shape[-2]
    if not (masked or softmax):  # Q (K^T V) is linear in the number of tokens.
        return query @ (jnp.einsum("...ki,...kj->...ij", key, value) / count)
    scores = jnp.einsum("...qi,...ki->...qk", query, key)
    seen = jnp.broadcast_to(np.tri(count, dtype=bool) if masked else True, scores.shape)
    if softmax:
        return jax.nn.softmax(scores, where=seen) @ value
    return (jnp.where(seen, scores, 0) / seen.sum(-1, keepdims=True)) @ value


class ContinuousAttention(nn.Module):
    """Multi-head attention of `tokens` to `source`, which is themselves by default."""

    heads: int = 1
    masked: bool = False
    softmax: bool = False

    @nn.compact
    def __call__(self, tokens: Queries, source: Keys | None = None) -> Queries:
        width = tokens.shape[-1]
        query = Dense(width, name="query")(tokens)
        pairs = Dense(2 * width, name="pairs")(tokens if source is None else source)
        query, key, value = (
            rearrange(x, "... n (h d) -> ... h n d", h=self.heads)
            for x in (query, *jnp.split(pairs, 2, -1))
        )
        mixed = attend(query, key, value, self.masked, self.softmax)
        return Dense(width, 0.5, name="merge")(rearrange(mixed, "... h n d -> ... n (h d)"))
