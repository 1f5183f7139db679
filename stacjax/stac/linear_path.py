"""The linear path: a statistical forecast for the network to correct, and its statistics."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Float, Int

from stacjax.layers.patches import as_frames, as_images
from stacjax.layers.stencil import STENCIL_SIZE, stencil_forecast

# Both are in units of the anomalies' standard deviation, and keep rounding from being magnified.
_LEAST_SPREAD = 0.02
_LEAST_DEVIATION = 0.055


class LinearPath(nn.Module):
    """The parameters that `calibrate` sets from statistics, rather than training by descent.

    stencil: maps the history to every lead, at full resolution; a second one goes on from there.
    spread: the stencil's RMS error by lead, which is the unit of the network's correction.
    whitening: decorrelates a cell's values in a segment and the next. Frames in a row are so alike
        that descent is otherwise slow to find what differs between them.
    trust: the share of the correction that the forecast takes.
    """

    history: int
    horizon: int
    segment: int
    channels: int
    wrap: bool = False
    enabled: bool = True

    def setup(self) -> None:
        if self.enabled:
            frames = (self.history * self.channels, self.horizon * self.channels)
            shape = (2, STENCIL_SIZE, STENCIL_SIZE, *frames)
            self.stencil = self.param("stencil", nn.initializers.zeros, shape)
        self.spread = self.param("spread", nn.initializers.ones, (self.horizon, self.channels))
        self.whitening = self.param(
            "whitening", lambda _: jnp.eye(2 * self.segment * self.channels)
        )
        self.trust = self.param("trust", nn.initializers.ones, ())

    def __call__(
        self, images: Float[Array, "batch history channels rows cols"], leads: int
    ) -> Float[Array, "batch leads channels rows cols"]:
        if not self.enabled:
            return jnp.zeros((len(images), leads, *images.shape[2:]), images.dtype)
        return stencil_forecast(images, jnp.asarray(self.stencil), self.wrap, leads)

    def spread_at(self, leads: Int[Array, " leads"]) -> Float[Array, "leads channels"]:
        """The spread at leads counted from 0, or at the nearest that has one."""
        return jnp.asarray(self.spread)[leads.clip(0, self.horizon - 1)]


def calibrate(
    windows: Float[np.ndarray, "windows time rows cols channels"],
    stencil: Float[np.ndarray, "2 size size inputs outputs"] | None,
    history: int,
    segment: int,
    wrap: bool,
) -> dict[str, np.ndarray]:
    """`LinearPath`'s parameters, from training windows and the stencil fitted to them."""
    squares, covariance = map(np.asarray, _moments(windows, stencil, history, segment, wrap))
    variances, axes = np.linalg.eigh(covariance.astype(float))
    whitening = axes / np.sqrt(variances.clip(0) + _LEAST_DEVIATION**2) @ axes.T
    return ({} if stencil is None else {"stencil": stencil}) | {
        "spread": np.sqrt(np.nan_to_num(squares, nan=1)).clip(_LEAST_SPREAD),
        "whitening": whitening.astype(np.float32),
        "trust": np.ones((), np.float32),
    }


@partial(jax.jit, static_argnums=(2, 3, 4))
def _moments(
    windows: Array, stencil: Array | None, history: int, segment: int, wrap: bool
) -> tuple[Array, Array]:
    past, truth = jnp.nan_to_num(windows[:, :history]), windows[:, history:]
    leads = max(segment, truth.shape[1])
    guess = jnp.zeros((len(past), leads, *past.shape[2:]))
    if stencil is not None:
        guess = as_frames(stencil_forecast(as_images(past), stencil, wrap, leads))
    squares = jnp.nanmean((guess[:, : truth.shape[1]] - truth) ** 2, (0, 2, 3))
    last = past[:, np.arange(history - segment, history).clip(0)]
    pairs = rearrange(jnp.concatenate([last, guess[:, :segment]], 1), "b t r c v -> (b r c) (t v)")
    return squares, jnp.matmul(pairs.T, pairs, precision="highest") / len(pairs)
