"""STAC: the rollout of its cell over the history and the forecast, as one scan."""

import math

import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, uniform
from stacjax.layers.patches import choose_patch, from_patches, to_patches
from stacjax.stac.cell import Cell, Cue
from stacjax.stac.config import ModelConfig
from stacjax.stac.linear_path import LinearPath
from stacjax.stac.propagator import empty_memory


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
        # At least two steps, so that the cache has something to read.
        return patch, self.config.segment or min(history, math.ceil(self.horizon / 2))

    @nn.compact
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
        leads = leads or self.horizon
        _, known, rows, cols, channels = history.shape
        patch, segment = self.layout(known, rows, cols)
        history = jnp.where(jnp.isnan(history), 0, history)
        linear = LinearPath(
            known,
            self.horizon,
            segment,
            channels,
            self.wrap,
            self.config.linear_path,
            name="linear",
        )
        guess = to_patches(linear(history, math.ceil(leads / segment) * segment), patch, segment)

        # The history's segments run through the same scan to fill the cache, fully teacher-forced.
        earlier = ((0, 0), (-known % segment, 0), (0, 0), (0, 0), (0, 0))
        past = to_patches(jnp.pad(history, earlier), patch, segment)
        first, warm_up = past[0], past[1:]
        start = -len(warm_up) * segment
        spread = linear.spread_at(jnp.arange(start, len(guess) * segment))
        if clock is not None:
            starts = clock[:, known + start : known + leads : segment].astype(self.dtype)
            clock = rearrange(
                Dense(self.config.width, 0.5, name="clock")(starts), "b n w -> n b 1 1 w"
            )
        if truth is not None:
            truth = to_patches(truth, patch, segment, fill=jnp.nan)
        cues = Cue(
            jnp.concatenate([warm_up, guess]),
            rearrange(spread, "(n t) v -> n 1 1 1 (t v)", t=segment),
            clock,
            *_teaching(warm_up, len(guess), truth, mixup),
        )

        place = self._place(first.shape[:3], static, patch)
        carry = first, empty_memory(self.config.cache_slots, place.shape, self.dtype)
        cell = nn.scan(
            Cell,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=(0, nn.broadcast, nn.broadcast),
            unroll=self.config.unroll,
            check_constancy_invariants=self.is_initializing(),
        )(self.config, patch, self.wrap, name="cell")
        _, corrections = cell(carry, cues, place, jnp.asarray(linear.whitening))
        forecast = guess + linear.trust * corrections[len(warm_up) :]
        return from_patches(forecast, patch, segment, (leads, rows, cols))

    def _place(self, shape: tuple[int, ...], static: Array | None, patch: int) -> Array:
        """What each token knows of where it is."""
        width = self.config.width
        place = self.param("position", uniform(0.1), (1, *shape[1:], width)).astype(self.dtype)
        if static is not None:
            patches = to_patches(static[None, None], patch, 1)[0].astype(self.dtype)
            place = place + Dense(width, gain=0.5, name="static")(patches)
        return jnp.broadcast_to(place, (*shape, width))


def _teaching(
    warm_up: Array, steps: int, truth: Array | None, mixup: Array | None
) -> tuple[Array | None, Array | None]:
    """For every step of the scan, the known segment and its share in the next input."""
    teachers, shares = [warm_up], [jnp.ones(warm_up.shape[:2])]
    if truth is not None and mixup is not None:
        teachers.append(truth[:steps])
        shares.append(mixup.T[: min(steps, len(truth))])
    teacher, share = jnp.concatenate(teachers), jnp.concatenate(shares)
    if not len(teacher):
        return None, None
    free = [(0, len(warm_up) + steps - len(teacher))] + 4 * [(0, 0)]
    return jnp.pad(teacher, free), jnp.pad(rearrange(share, "n b -> n b 1 1 1"), free)
