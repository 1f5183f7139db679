"""STNN: from the latest rows of a table to the rows after them."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float, Int

from stacjax.layers.dense import Dense, uniform
from stacjax.stnn.blocks import DelayDecoder, SpatialEncoder
from stacjax.stnn.config import STNNConfig
from stacjax.stnn.embedding import in_patches

Windows = Float[ArrayLike, "*batch columns history"]

_KNOWN_TOKENS, _DRAFT_TOKENS = 3, 2


class Draft(NamedTuple):
    """The linear forecast that the network corrects. It is the same for every column."""

    matrix: Float[ArrayLike, "stride history"]
    """Takes a column's latest values to its next ones."""
    spread: Float[ArrayLike, " stride"]
    """Its typical error at each lead."""
    pace: Float[ArrayLike, ""]
    """The typical change from one row to the next."""

    @classmethod
    def last_value(cls, stride: int, history: int) -> "Draft":
        return cls(jnp.zeros((stride, history)).at[:, -1].set(1), jnp.ones(stride), jnp.ones(()))


class STNN(nn.Module):
    """Forecasts `horizon` rows of a scaled table with this many `columns`, each in turn the target.

    A fresh network gives its `draft`, which by default is the last value.
    """

    config: STNNConfig
    columns: int
    horizon: int

    def __call__(
        self, rows: Float[ArrayLike, "*batch history columns"], draft: Draft | None = None
    ) -> Float[Array, "*batch horizon columns"]:
        """Algorithm S1: forecast the next rows, append them, and move on."""
        windows = jnp.swapaxes(rows, -1, -2)
        draft = draft or Draft.last_value(self.config.stride(self.horizon), windows.shape[-1])
        stride = jnp.shape(draft.matrix)[0]

        def advance(network: STNN, windows: Array, _: None) -> tuple[Array, Array]:
            ahead = network.step(windows, jnp.arange(self.columns), draft)
            return jnp.concatenate([windows, ahead], -1)[..., stride:], ahead

        _, parts = nn.scan(
            advance,
            variable_broadcast="params",
            split_rngs={"params": False},
            length=math.ceil(self.horizon / stride),
        )(self, windows, None)
        return rearrange(parts, "passes ... d s -> ... (passes s) d")[..., : self.horizon, :]

    @nn.compact
    def step(
        self, windows: Windows, which: Int[Array, " columns"], draft: Draft
    ) -> Float[Array, "*batch columns stride"]:
        """One pass for the columns numbered `which`, given their latest values."""
        width, history = self.config.width, jnp.shape(windows)[-1]
        guess = jnp.einsum("...h,sh->...s", windows, draft.matrix, precision="highest")
        path = jnp.concatenate([windows, guess], -1)
        changes = jnp.diff(path, prepend=path[..., :1]) / draft.pace
        # Each window is read at its own size, so a calm column teaches as much as a wild one.
        size = jnp.sqrt(jnp.mean(changes[..., :history] ** 2, -1, keepdims=True) + 0.1)
        known, drafted = jnp.split(_soft_clip(changes / size), [history], -1)

        latest = jnp.concatenate([known, path[..., history - 1 : history], jnp.log(size)], -1)
        state = latest if self.config.latest else path[..., :1]
        identities = self.param("variables", nn.initializers.zeros, (self.columns, width))
        variables = Dense(width, name="embed_state")(state)
        variables = _add_embedding(variables, jnp.asarray(identities)[which])
        encoded = SpatialEncoder(self.config, name="encoder")(variables)

        before = Dense(width, name="embed_known")(in_patches(known, _KNOWN_TOKENS))
        after = Dense(width, name="embed_draft")(in_patches(drafted, _DRAFT_TOKENS))
        delays = jnp.concatenate([before, after + variables[..., None, :]], -2)
        delays = _add_embedding(delays, self.param("positions", uniform(0.3), delays.shape[-2:]))
        decoded = DelayDecoder(self.config, _KNOWN_TOKENS, name="decoder")(delays, encoded)

        stride = guess.shape[-1]
        patches = Dense(math.ceil(stride / _DRAFT_TOKENS), 0.0, name="read")(decoded)
        correction = rearrange(patches, "... count each -> ... (count each)")[..., -stride:]
        return guess + size * correction * jnp.broadcast_to(draft.spread, guess.shape)


def _soft_clip(x: Array) -> Array:
    """Close to `x` near 0, and within 3 of it."""
    return x * jax.lax.rsqrt(1 + x**2 / 9)


def _add_embedding(tokens: Array, embedding: ArrayLike) -> Array:
    return tokens + jnp.broadcast_to(embedding, tokens.shape)
