"""STAC's cell, which reads segment m, a few frames, and decodes a correction for segment m + 1.

    Z = Embedding(segment) + context
    X_m = Fusion([Spatial(Z), Temporal(Z)])
    Q_m = Propagator(Q_(m-1), X_m, cache)
    decoded = D(Q_m)

The correction is to the guess of the linear path, a least-squares forecast. The cache holds the
last few X. In shapes, `series` is a cell's values in a segment, `values` those of a whole patch,
and `widths` the width times the number of encoders.

Each part is a tuple of weights that is called like a function, so that a JAX loop can run it. The
Flax module beside it declares those weights, and its method `block` returns the tuple.
"""

from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, Tokens
from stacjax.layers.embedding import Embedding, whitened_embeddings
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Decoder, Patches, Upsampling
from stacjax.stac.fusion import ChannelFusion, Fusion
from stacjax.stac.propagator import CachePropagator, Memory, Propagator, empty_memory
from stacjax.stac.spatial import Spatial, SpatialModule
from stacjax.stac.temporal import Temporal, TemporalModule


class Cell(NamedTuple):
    """The parts that turn one segment into the next, with their weights."""

    embedding: Embedding
    """Gives each encoder its own Z, side by side."""
    encoders: list[Spatial | Temporal]
    fusion: Fusion
    propagator: Propagator | None
    decoder: Upsampling
    width: int
    dtype: DTypeLike

    def encode(self, segment: Patches, context: Float[Array, "batch rows cols widths"]) -> Tokens:
        """The feature map X_m."""
        z = (context + self.embedding(segment)).astype(self.dtype)
        pairs = zip(self.encoders, jnp.split(z, len(self.encoders), -1), strict=True)
        u = jnp.concatenate([encoder(tokens) for encoder, tokens in pairs], -1)
        return self.fusion(u)

    def propagate(self, memory: Memory, features: Tokens) -> Memory:
        """The state Q_m, with the cache. Without a propagator, Q_m = X_m."""
        if self.propagator is None:
            return memory._replace(state=features.astype(memory.state.dtype))
        return self.propagator(memory, features)

    def decode(self, state: Tokens) -> Patches:
        """D(Q_m), in units of the linear path's spread."""
        return self.decoder(state.astype(self.dtype))

    def empty_memory(self, segment: Patches, growing: bool) -> Memory:
        """Q = 0 and an empty cache. A growing cache starts with no slots, and gains one a step."""
        slots = 0 if growing or self.propagator is None else len(self.propagator.age_bias)
        return empty_memory(slots, (*segment.shape[:3], self.width), self.dtype)


class CellModule(nn.Module):
    """The weights of `Cell`."""

    config: ModelConfig
    patch: int
    wrap: bool

    @nn.compact
    def __call__(
        self,
        guesses: Float[Array, "steps batch rows cols values"],
        spread: Float[Array, "steps series"],
        place_and_time: Float[Array, "#steps #batch rows cols width"],
        whitening: Float[Array, "both both"],
    ) -> tuple[Cell, Float[Array, "steps batch rows cols widths"]]:
        """The cell, and each step's context: the part of Z that is known before the rollout.

        A token embeds a segment's patch and the next guess's together, so `2 * values` of them.
        `whitening` decorrelates the `series` of both.
        """
        config, dtype, width = self.config, place_and_time.dtype, self.config.width
        *_, rows, cols, values = guesses.shape
        encoders = self._encoders(rows, cols)
        widths = len(encoders) * width
        kernel, bias = Dense(widths, name="embed").affine(2 * values)
        embed_segment, embed_guess = whitened_embeddings(kernel, whitening, dtype)
        fusion = ChannelFusion(width, config.channel_attention, name="fusion").block(widths)
        propagator = None
        if config.cache:
            propagator = CachePropagator(name="propagator").block(config.cache_slots, width)
        decoder = Decoder(self.patch, spread.shape[1], name="decoder").block(width)
        cell = Cell(embed_segment, encoders, fusion, propagator, decoder, width, dtype)

        # The spread grows with the lead, so it also tells the network how far ahead it is.
        lead = Dense(width, gain=0.5, name="lead")(spread.astype(dtype))
        shared = jnp.tile(place_and_time + rearrange(lead, "n w -> n 1 1 1 w"), len(encoders))
        return cell, shared + embed_guess(guesses) + bias.reshape(1, 1, 1, 1, -1)

    def _encoders(self, rows: int, cols: int) -> list[Spatial | Temporal]:
        config = self.config
        encoders: list[Spatial | Temporal] = []
        if config.spatial:
            spatial = SpatialModule(config.heads, config.fourier_layers, name="spatial")
            encoders.append(spatial.block(rows, cols, config.width))
        if config.temporal:
            solver = config.solver, config.solver_steps
            encoders.append(TemporalModule(*solver, self.wrap, name="temporal").block(config.width))
        return encoders
