"""The cell's rollout over the history and the forecast: as a scan, or written out if short."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers import remat
from stacjax.layers.backend import on_accelerator, stored, zero_unless
from stacjax.layers.pooling import pool_gradients
from stacjax.stac.cell import Cell
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Patches
from stacjax.stac.propagator import Memory, empty_memory

Segments = Float[Array, "_segments batch rows cols values"]

_MOST_UNROLLED = 12


class Teacher(NamedTuple):
    """Frames to blend into the next step's input. The forecast itself never sees them."""

    truth: Float[Array, "taught batch rows cols values"]
    share: Float[Array, "taught batch"]


class Rollout(NamedTuple):
    """What is known before the rollout starts. Step m reads segment m and forecasts the next."""

    first: Patches
    guesses: Float[Array, "steps batch rows cols values"]
    """The history's later segments, and then the linear path's forecast."""
    spread: Float[Array, "steps 1 1 1 values"]
    """The usual size of its error."""
    context: Float[Array, "steps batch rows cols widths"]
    trust: Float[Array, "..."]
    teacher: Teacher | None
    warm_up: int
    """Steps whose next segment is still history. They only fill the cache."""


def roll_out(cell: Cell, inputs: Rollout, config: ModelConfig, pooled: bool) -> Segments:
    """The forecast: each guess after the warm-up, plus `trust` times its correction."""
    steps = len(inputs.guesses)
    unroll = config.unroll or (steps if on_accelerator() and steps <= _MOST_UNROLLED else 1)
    if unroll < steps or config.remat or not on_accelerator():
        return _scanned(cell, inputs, config, unroll)
    if pooled and config.solver_steps == 1:  # More steps than that are a loop.
        return pool_gradients(partial(_written_out, inputs=inputs), cell)
    return _written_out(cell, inputs)


def _scanned(cell: Cell, inputs: Rollout, config: ModelConfig, unroll: int) -> Segments:
    @partial(jax.checkpoint, prevent_cse=False, policy=remat.policy(config.remat))
    def step(carry: tuple[Patches, Memory], each: tuple) -> tuple[tuple, Patches]:
        (segment, memory), (number, guess, spread, context) = carry, each
        memory = cell.propagate(memory, cell.encode(segment, context))
        ahead = number >= 0 if inputs.warm_up else None
        correction = spread * zero_unless(ahead, cell.decode, memory.state)
        fed = _taught(guess + correction, number, inputs.teacher)
        return (fed, memory), guess + inputs.trust * correction

    memory = empty_memory(config.cache_slots, (*inputs.first.shape[:3], config.width), cell.dtype)
    numbers = jnp.arange(len(inputs.guesses)) - inputs.warm_up
    each = numbers, inputs.guesses, inputs.spread, inputs.context
    _, forecast = jax.lax.scan(step, (inputs.first, memory), each, unroll=unroll)
    return forecast[inputs.warm_up :]


def _written_out(cell: Cell, inputs: Rollout) -> Segments:
    """Equals `_scanned`. It stacks nothing for its gradient, and takes the history as one batch."""
    first, guesses, spread, context, trust, teacher, warm_up = inputs
    history = jnp.concatenate([first[None], guesses[:warm_up]]), context[: warm_up + 1]
    maps = cell.encode(*(rearrange(x, "n b r c v -> (n b) r c v") for x in history))
    memory = empty_memory(0, (len(first), *maps.shape[1:]), cell.dtype)
    for features in jnp.split(maps, warm_up + 1):
        memory = cell.propagate(memory, features)
    forecast = []
    for step in range(warm_up, len(guesses)):
        correction = spread[step] * stored(cell.decode(memory.state))
        forecast.append(guesses[step] + trust * correction)
        if step + 1 < len(guesses):
            fed = _taught(guesses[step] + correction, jnp.array(step - warm_up), teacher)
            memory = cell.propagate(memory, cell.encode(fed, context[step + 1]))
    return jnp.stack(forecast)


def _taught(fed: Patches, number: Array, teacher: Teacher | None) -> Patches:
    """Blend the truth into the forecast's segment of this number, wherever there is some."""
    if teacher is None:
        return fed
    index = number.clip(0, len(teacher.truth) - 1)
    truth, share = teacher.truth[index], teacher.share[index] * (index == number)
    share = jnp.where(jnp.isnan(truth), 0, rearrange(share, "b -> b 1 1 1"))
    return fed + share * (jnp.where(jnp.isnan(truth), 0, truth) - fed)
