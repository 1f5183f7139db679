"""STAC's cell, which turns a segment into the next, and its scan over a rollout."""

from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange, repeat
from flax import linen as nn
from jaxtyping import Array, Float, Int

from stacjax.layers import remat
from stacjax.layers.backend import on_accelerator, permute
from stacjax.layers.dense import Dense, Tokens, narrowing
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Decoder
from stacjax.stac.fusion import ChannelFusion
from stacjax.stac.propagator import CachePropagator, Memory, empty_memory
from stacjax.stac.spatial import SpatialModule
from stacjax.stac.temporal import TemporalModule

Patches = Float[Array, "batch rows cols values"]
Segments = Float[Array, "_segments batch rows cols values"]


class Teacher(NamedTuple):
    """Frames to blend into the next step's input. The forecast itself never sees them."""

    truth: Float[Array, "taught batch rows cols values"]
    share: Float[Array, "taught batch"]


class Cue(NamedTuple):
    """What a step is told about the segment that it forecasts."""

    number: Int[Array, ""]
    """The segment's place in the forecast; negative for a segment of the history."""
    guess: Patches
    """The linear path's forecast, or the history's own frames."""
    spread: Float[Array, "1 1 1 values"]
    """The usual size of its error."""
    context: Float[Array, "batch rows cols widths"]
    """All of the embedding that does not depend on the rollout."""


class Cell(nn.Module):
    """Encode a segment twice, fuse, pass through the cache, and decode a correction; and again."""

    config: ModelConfig
    patch: int
    wrap: bool
    warm_up: int
    """Steps whose next segment is still history. They only fill the cache."""

    @nn.compact
    def __call__(
        self,
        first: Patches,
        guesses: Segments,
        spread: Float[Array, "steps series"],
        context: Float[Array, "#steps #batch rows cols width"],
        whitening: Float[Array, "both both"],
        trust: Float[Array, "..."],
        teacher: Teacher | None,
    ) -> Segments:
        """The forecast: each guess after the warm-up, plus `trust` times its correction."""
        config, dtype = self.config, context.dtype
        # Each encoder has its own patch embedding; one wide product computes both.
        encoders = config.spatial + config.temporal
        kernel, bias = Dense(encoders * config.width, name="embed").affine(2 * first.shape[-1])
        of_segment, of_guess = _whitened(kernel, whitening)
        # The spread grows with the lead, so it also tells the network how far ahead it is.
        lead = Dense(config.width, 0.5, name="lead")(spread.astype(dtype))
        context = jnp.tile(context + rearrange(lead, "n w -> n 1 1 1 w"), encoders)
        context = context + _embed(guesses, of_guess) + bias.reshape(1, 1, 1, 1, -1)
        spread = repeat(spread, "n s -> n 1 1 1 (cells s)", cells=self.patch**2)
        cues = Cue(jnp.arange(len(guesses)) - self.warm_up, guesses, spread, context)

        def step(cell: Cell, carry: tuple, cue: Cue) -> tuple[tuple, Patches]:
            segment, memory = carry
            memory = cell._encode((cue.context + _embed(segment, of_segment)).astype(dtype), memory)
            correction = cue.spread * cell._decode(memory.state, cue)
            fed = cue.guess + correction
            return (
                _taught(fed, cue.number, teacher) if teacher else fed,
                memory,
            ), cue.guess + trust * correction

        memory = empty_memory(config.cache_slots, (*first.shape[:3], config.width), dtype)
        _, forecast = nn.scan(
            nn.remat(step, prevent_cse=False, policy=remat.policy(config.remat)),
            variable_broadcast="params",
            split_rngs={"params": False},
            unroll=config.unroll,
            check_constancy_invariants=self.is_initializing(),
        )(self, (first, memory), cues)
        return forecast[self.warm_up :]

    def _encode(self, embedded: Float[Array, "batch rows cols widths"], memory: Memory) -> Memory:
        config = self.config
        encoders: list[nn.Module] = []
        if config.spatial:
            encoders.append(SpatialModule(config.heads, config.fourier_layers, name="spatial"))
        if config.temporal:
            solver = config.solver, config.solver_steps
            encoders.append(TemporalModule(*solver, self.wrap, name="temporal"))
        parts = zip(encoders, jnp.split(embedded, len(encoders), -1), strict=True)
        fusion = ChannelFusion(config.width, config.channel_attention, name="fusion")
        features = fusion(jnp.concatenate([encode(x) for encode, x in parts], -1))
        if config.cache:
            return CachePropagator(name="propagator")(memory, features)
        return memory._replace(state=features)

    def _decode(self, state: Tokens, cue: Cue) -> Patches:
        """Zero during the warm-up. A GPU would have to ask its host in order to branch."""
        decoder = Decoder(self.patch, cue.spread.size // self.patch**2, name="decoder")
        if self.is_initializing() or not self.warm_up or on_accelerator():
            return (cue.number >= 0) * decoder(state)
        nothing = jnp.zeros(cue.guess.shape, state.dtype)
        return nn.cond(cue.number >= 0, Decoder.__call__, lambda *_: nothing, decoder, state)


def _whitened(kernel: Array, whitening: Array) -> list[Array]:
    """The embedding's kernels for a segment and for its guess, features first.

    It reads the whitened values of the two, side by side in each cell. Whitening the kernel
    instead gives the same, and it is far smaller than the frames.
    """
    cells = kernel.reshape(-1, len(whitening), kernel.shape[1])
    each = jnp.broadcast_to(whitening, (len(cells), *whitening.shape))
    whitened = jnp.matmul(each, cells, precision="highest")
    return list(permute(whitened, "cells (half s) f -> half f (cells s)", half=2))


def _embed(patches: Array, kernel: Array) -> Array:
    """In float32 even on an accelerator, because the whitening magnifies rounding."""
    flat = narrowing(patches.reshape(-1, patches.shape[-1]), kernel, "high")
    return remat.kept(flat).reshape(*patches.shape[:-1], -1)


def _taught(fed: Patches, number: Int[Array, ""], teacher: Teacher) -> Patches:
    index = number.clip(0, len(teacher.truth) - 1)
    truth, share = teacher.truth[index], teacher.share[index] * (index == number)
    share = jnp.where(jnp.isnan(truth), 0, rearrange(share, "b -> b 1 1 1"))
    return fed + share * (jnp.where(jnp.isnan(truth), 0, truth) - fed)
