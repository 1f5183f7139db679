"""STAC's cell: encode a segment twice, fuse, pass through the cache, and decode a correction."""

from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from stacjax.layers.backend import on_accelerator, permute
from stacjax.layers.cpu.dense import narrowing
from stacjax.layers.dense import Dense, Tokens
from stacjax.layers.remat import kept
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Decoder, Patches, Upsampling
from stacjax.stac.fusion import ChannelFusion, Fusion
from stacjax.stac.propagator import CachePropagator, Memory, Propagator
from stacjax.stac.spatial import Spatial, SpatialModule
from stacjax.stac.temporal import Temporal, TemporalModule


class Cell(NamedTuple):
    """The blocks that turn one segment into the next, with their weights."""

    embedding: Float[Array, "widths values"]
    """Each encoder has its own patch embedding; one wide product computes both."""
    encoders: list[Spatial | Temporal]
    fusion: Fusion
    propagator: Propagator | None
    decoder: Upsampling
    dtype: DTypeLike

    def encode(self, segment: Patches, context: Float[Array, "batch rows cols widths"]) -> Tokens:
        """The feature map X_m. `context` is the embedding of all but the segment itself."""
        embedded = (context + _embed(segment, self.embedding, self.dtype)).astype(self.dtype)
        parts = zip(self.encoders, jnp.split(embedded, len(self.encoders), -1), strict=True)
        return self.fusion(jnp.concatenate([encode(x) for encode, x in parts], -1))

    def propagate(self, memory: Memory, features: Tokens) -> Memory:
        if self.propagator is None:
            return memory._replace(state=features.astype(memory.state.dtype))
        return self.propagator(memory, features)

    def decode(self, state: Tokens) -> Patches:
        """The correction, in units of the linear path's spread."""
        return self.decoder(state.astype(self.dtype))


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
        context: Float[Array, "#steps #batch rows cols width"],
        whitening: Float[Array, "both both"],
    ) -> tuple[Cell, Float[Array, "steps batch rows cols widths"]]:
        """The cell, and each step's context: all of the embedding that precedes the rollout."""
        config, dtype, width = self.config, context.dtype, self.config.width
        *_, rows, cols, values = guesses.shape
        encoders: list[Spatial | Temporal] = []
        if config.spatial:
            spatial = SpatialModule(config.heads, config.fourier_layers, name="spatial")
            encoders.append(spatial.block(rows, cols, width))
        if config.temporal:
            temporal = TemporalModule(
                config.solver, config.solver_steps, self.wrap, name="temporal"
            )
            encoders.append(temporal.block(width))
        widths = len(encoders) * width
        kernel, bias = Dense(widths, name="embed").affine(2 * values)
        of_segment, of_guess = _whitened(kernel, whitening)
        propagator = CachePropagator(name="propagator")
        cell = Cell(
            of_segment,
            encoders,
            ChannelFusion(width, config.channel_attention, name="fusion").block(widths),
            propagator.block(config.cache_slots, width) if config.cache else None,
            Decoder(self.patch, spread.shape[1], name="decoder").block(width),
            dtype,
        )
        # The spread grows with the lead, so it also tells the network how far ahead it is.
        lead = Dense(width, 0.5, name="lead")(spread.astype(dtype))
        context = jnp.tile(context + rearrange(lead, "n w -> n 1 1 1 w"), len(encoders))
        return cell, context + _embed(guesses, of_guess, dtype) + bias.reshape(1, 1, 1, 1, -1)


def _whitened(kernel: Array, whitening: Array) -> list[Array]:
    """The embedding's kernels for a segment and for its guess, features first.

    It reads the whitened values of the two, side by side in each cell. Whitening the kernel
    instead gives the same, and it is far smaller than the frames.
    """
    cells = kernel.reshape(-1, len(whitening), kernel.shape[1])
    each = jnp.broadcast_to(whitening, (len(cells), *whitening.shape))
    whitened = jnp.matmul(each, cells, precision="highest")
    return list(permute(whitened, "cells (half s) f -> half f (cells s)", half=2))


def _embed(patches: Array, kernel: Array, dtype: DTypeLike) -> Array:
    """Never in bfloat16, because the whitening magnifies rounding."""
    flat = patches.reshape(-1, patches.shape[-1])
    if on_accelerator():
        flat = jnp.matmul(flat, kernel.T, precision="high" if dtype == jnp.bfloat16 else None)
    else:
        flat = narrowing(flat, kernel)
    return kept(flat).reshape(*patches.shape[:-1], -1)
