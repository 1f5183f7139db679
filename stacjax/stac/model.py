"""STAC: the rollout of its cell over the history and the forecast."""

import math

import jax.numpy as jnp
from einops import rearrange, repeat
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, uniform
from stacjax.layers.patches import (
    as_frames,
    as_images,
    choose_patch,
    from_patches,
    grid_mask,
    to_patches,
)
from stacjax.stac.cell import CellModule
from stacjax.stac.config import ModelConfig
from stacjax.stac.linear_path import LinearPath
from stacjax.stac.rollout import Rollout, Teacher

_TOKENS_AT_ONCE, _VALUES_AT_ONCE = 400, 2**21


class STAC(nn.Module):
    """Forecast scaled fields of shape (batch, time, rows, cols, channels), on any grid.

    An untrained model returns its linear path, which starts at zero unless `stacjax.fit` sets it.
    """

    config: ModelConfig = ModelConfig()
    horizon: int = 10
    """The leads that the linear path has weights for, and the default number to forecast."""
    wrap: bool = False
    """Whether the last column borders the first."""
    dtype: DTypeLike = jnp.float32
    """Precision of the network's products. Weights, frames and norms stay in float32."""

    @nn.nowrap
    def layout(self, history: int, rows: int, cols: int) -> tuple[int, int]:
        """The patch size and the segment length, for inputs of this size."""
        patch = self.config.patch or choose_patch(rows, cols, self.wrap)
        return patch, self.config.segment_for(history, self.horizon)

    @nn.nowrap
    def cpu_batch(self, history: int, rows: int, cols: int, channels: int) -> int:
        """The examples that a core takes at once: enough for full products, few enough to cache."""
        patch, _ = self.layout(history, rows, cols)
        values = (history + self.horizon) * channels
        return max(1, min(_TOKENS_AT_ONCE * patch**2, _VALUES_AT_ONCE // values) // (rows * cols))

    def __call__(
        self,
        history: Float[Array, "batch history grid_rows grid_cols channels"],
        leads: int | None = None,
        *,
        clock: Float[Array, "batch frames phases"] | None = None,
        static: Float[Array, "grid_rows grid_cols fields"] | None = None,
        truth: Float[Array, "batch labelled grid_rows grid_cols channels"] | None = None,
        mixup: Float[Array, "batch segments"] | None = None,
    ) -> Float[Array, "batch leads grid_rows grid_cols channels"]:
        """Forecast `leads` frames. NaN in `history` or `truth` means missing.

        Args:
            history: The known frames, oldest first.
            leads: How many frames to forecast; `horizon` by default.
            clock: Features of time, for each frame of the history and the forecast.
            static: Fields that never change.
            truth: For teacher forcing, the frames that follow the history.
            mixup: For teacher forcing, the share of `truth` in what each forecast segment passes
                to the next step.
        """
        shape = (leads or self.horizon, *history.shape[2:4])
        truth = None if truth is None else as_images(truth)
        patches = self.rollout(as_images(history), shape[0], clock, static, truth, mixup)
        return as_frames(from_patches(patches, *self.layout(*history.shape[1:4]), shape))

    @nn.compact
    def rollout(
        self,
        history: Array,
        leads: int,
        clock: Array | None = None,
        static: Array | None = None,
        truth: Array | None = None,
        mixup: Array | None = None,
        reverse_only: bool = False,
    ) -> Float[Array, "segments batch token_rows token_cols values"]:
        """The same forecast, from the layout of `as_images` to that of `to_patches`.

        `reverse_only` promises that no forward-mode derivative is taken, for a faster gradient.
        """
        _, given, channels, rows, cols = history.shape
        config, (patch, segment) = self.config, self.layout(given, rows, cols)
        linear = LinearPath(
            given, self.horizon, segment, channels, self.wrap, config.linear_path, name="linear"
        )
        history = jnp.where(jnp.isnan(history), 0, history)
        linear_forecast = linear(history, math.ceil(leads / segment) * segment)

        # Zeros before the history fill its first segment. Every later segment is a step's guess.
        past = jnp.pad(history, ((0, 0), (-given % segment, 0), (0, 0), (0, 0), (0, 0)))
        first, later = past[:, :segment], past[:, segment:]
        guesses = to_patches(jnp.concatenate([later, linear_forecast], 1), patch, segment)
        guessed_leads = jnp.arange(-later.shape[1], linear_forecast.shape[1])
        spread = rearrange(linear.spread_at(guessed_leads), "(n t) v -> n (t v)", t=segment)

        if clock is not None:  # Each step sees the time at which its guess starts.
            clock = clock[:, given - later.shape[1] : given + leads : segment]
        place_and_time = self._place_and_time(guesses.shape[2:4], patch, static, clock)
        cell, context = CellModule(config, patch, self.wrap, name="cell")(
            guesses, spread, place_and_time, jnp.asarray(linear.whitening)
        )

        trust = jnp.asarray(linear.trust)
        if rows % patch or cols % patch:
            trust = trust * grid_mask(rows, cols, patch, segment * channels)
        teacher = None
        if truth is not None and mixup is not None:
            truth = to_patches(truth, patch, segment, fill=jnp.nan)[: mixup.shape[1]]
            teacher = Teacher(truth, mixup.T[: len(truth)])
        segments = [to_patches(first, patch, segment), guesses[: later.shape[1] // segment]]
        spread = repeat(spread, "n s -> n 1 1 1 (cells s)", cells=patch**2)
        rollout = Rollout(jnp.concatenate(segments), context, guesses, spread, trust, teacher)
        return rollout.run(cell, config, reverse_only)

    def _place_and_time(
        self, tokens: tuple[int, ...], patch: int, static: Array | None, clock: Array | None
    ) -> Array:
        """What each token knows of where it is and, at each step, of when."""
        width = self.config.width
        place = self.param("position", uniform(0.1), (1, *tokens, width)).astype(self.dtype)
        if static is not None:
            patches = to_patches(as_images(static[None, None]), patch, 1)[0].astype(self.dtype)
            place = place + Dense(width, gain=0.5, name="static")(patches)
        if clock is None:
            return place[None]
        time = Dense(width, gain=0.5, name="clock")(clock.astype(self.dtype))
        return place[None] + rearrange(time, "b n w -> n b 1 1 w")
