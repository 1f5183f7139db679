"""The cell's rollout. Step m reads segment m, takes D(Q_m) from the cell, and gives segment m + 1:

    correction = spread * D(Q_m)
    forecast = guess + trust * correction
    next input = share * truth + (1 - share) * (guess + correction)

Trust is the share of the correction that validation found best. The network trained with all of it,
so it is fed all of it. `share` is the teacher's, and zero outside training.

The history's segments go first. They get no correction, and only fill the cache.
"""

from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.recurrence import Autoregression
from stacjax.stac.cell import Cell
from stacjax.stac.config import ModelConfig
from stacjax.stac.decoder import Patches

Segments = Float[Array, "_segments batch rows cols values"]


class Teacher(NamedTuple):
    """The truth to mix into each next input. The forecast itself never sees it."""

    truth: Float[Array, "labelled_segments batch rows cols values"]
    share: Float[Array, "labelled_segments batch"]

    def mix(self, forecast: Patches, number: Array) -> Patches:
        """Mixup of the forecast's segment of this number with its truth, wherever there is some."""
        # In the history, and past the labelled segments, the index is clipped and the share is 0.
        index = number.clip(0, len(self.truth) - 1)
        truth, share = self.truth[index], self.share[index] * (index == number)
        share = jnp.where(jnp.isnan(truth), 0, rearrange(share, "b -> b 1 1 1"))
        return forecast + share * (jnp.where(jnp.isnan(truth), 0, truth) - forecast)


class Rollout(NamedTuple):
    """What is known before the rollout starts."""

    history: Segments
    context: Float[Array, "steps batch rows cols widths"]
    guesses: Float[Array, "steps batch rows cols values"]
    """Each step's first guess at its next segment: the history's own, then the linear path's."""
    spread: Float[Array, "steps 1 1 1 values"]
    """The usual size of the guess's error."""
    trust: Float[Array, "..."]
    teacher: Teacher | None

    def run(self, cell: Cell, config: ModelConfig, reverse_only: bool) -> Segments:
        """The forecast segments. `reverse_only` promises no forward-mode derivative."""
        loop = Autoregression(self._emit, self.history, self.context, (self.guesses, self.spread))
        solver_loops = config.solver_steps > 1
        return loop.run(cell, config.unroll, config.remat, reverse_only and not solver_loops)

    def _emit(self, number: Array, decoded: Patches, each: tuple) -> tuple[Patches, Patches]:
        """One step's forecast and the next step's input, from D(Q_m)."""
        guess, spread = each
        correction = spread * decoded
        next_input = guess + correction
        if self.teacher is not None:
            next_input = self.teacher.mix(next_input, number)
        return guess + self.trust * correction, next_input
