"""One step of STAC's rollout: from a segment to the next."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, Tokens
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Decoder
from stacjax.stac.fusion import ChannelFusion
from stacjax.stac.propagator import CachePropagator, Memory
from stacjax.stac.spatial import SpatialModule
from stacjax.stac.temporal import TemporalModule

Patches = Float[Array, "batch rows cols values"]


class Cue(NamedTuple):
    """What a step is told about the segment that it forecasts."""

    guess: Patches
    """The linear path's forecast."""
    spread: Float[Array, "1 1 1 series"]
    """The usual size of its error, for each frame and channel."""
    clock: Float[Array, "batch 1 1 width"] | None
    teacher: Patches | None
    """Frames to blend into the next step's input. The forecast itself never sees them."""
    blend: Float[Array, "batch 1 1 1"] | None


class Cell(nn.Module):
    """Encode a segment twice, fuse, pass through the cache, and decode a correction."""

    config: ModelConfig
    patch: int
    wrap: bool

    @nn.compact
    def __call__(
        self,
        carry: tuple[Patches, Memory],
        cue: Cue,
        place: Tokens,
        whitening: Float[Array, "both both"],
    ) -> tuple[tuple[Patches, Memory], Patches]:
        config, (segment, memory) = self.config, carry
        series = cue.spread.shape[-1]
        pairs = jnp.concatenate([x.reshape(-1, series) for x in (segment, cue.guess)], -1)
        inputs = jnp.matmul(pairs, whitening, precision="highest").astype(place.dtype)
        inputs = inputs.reshape(*segment.shape[:3], -1)
        # The spread grows with the lead, so it also tells the network how far ahead it is.
        context = place + Dense(config.width, 0.5, name="lead")(cue.spread.astype(place.dtype))
        context = context if cue.clock is None else context + cue.clock
        encoders: list[nn.Module] = []
        if config.spatial:
            encoders.append(SpatialModule(config.heads, config.fourier_layers, name="spatial"))
        if config.temporal:
            solver = config.solver, config.solver_steps
            encoders.append(TemporalModule(*solver, self.wrap, name="temporal"))
        # Each encoder has its own patch embedding; one wide product computes both.
        embedded = jnp.split(
            Dense(len(encoders) * config.width, name="embed")(inputs), len(encoders), -1
        )
        branches = [encode(x + context) for encode, x in zip(encoders, embedded, strict=True)]
        fusion = ChannelFusion(config.width, config.channel_attention, name="fusion")
        features = fusion(jnp.concatenate(branches, -1))
        if config.cache:
            memory = CachePropagator(name="propagator")(memory, features)
            features = memory.state
        decoded = Decoder(self.patch, series, name="decoder")(features)
        correction = jnp.tile(cue.spread, self.patch**2) * decoded
        fed = cue.guess + correction
        if cue.teacher is not None and cue.blend is not None:
            fed = fed + cue.blend * (jnp.where(jnp.isnan(cue.teacher), fed, cue.teacher) - fed)
        return (fed, memory), correction
