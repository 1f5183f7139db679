"""The least-squares stencil behind the linear baseline and STAC's linear path."""

from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float, Int

from stacjax.errors import InputError
from stacjax.layers.grid import neighbourhoods
from stacjax.layers.stencil import STENCIL_SIZE, apply_stencil

MOST_INPUTS = 256
"""The limit on history x channels. The normal equations grow with its square."""

_MOST_PRODUCTS = 6e10
_VALUES_A_BLOCK = 2**23
# Relative to the inputs' variance: enough to settle directions that the data leaves open.
_RIDGE, _ONWARD_RIDGE = 1e-5, 4e-3
_PROBE_SIDE, _PROBE_ROUNDS = 32, 80


class Frames(Protocol):
    """Indexed by frame like an array of frames, rows, columns and channels."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, frames: np.ndarray, /) -> np.ndarray: ...


def fit_stencil(
    anomalies: Frames,
    windows: Int[np.ndarray, " windows"],
    history: int,
    horizon: int,
    area: Float[np.ndarray, "rows cols"],
    wrap: bool,
) -> Float[np.ndarray, "2 size size inputs outputs"]:
    """The stencil with the least area-weighted squared error from the history to every lead.

    It amplifies patterns that the data never shows, so it would blow up on its own output. The
    second stencil, for leads past the horizon, has enough ridge that nothing grows.

    A large record is thinned to a sample of windows, as a few hundred weights need no more.
    """
    channels = anomalies.shape[-1]
    if history * channels > MOST_INPUTS:
        raise InputError(
            f"History {history} of {channels} channels makes {history * channels} inputs a cell, "
            f"and the limit is {MOST_INPUTS}. Lower --history, or use fewer variables or levels."
        )
    features = STENCIL_SIZE**2 * history * channels
    most = max(16, int(_MOST_PRODUCTS / (area.size * features**2)))
    if len(windows) > most:
        # At random, because an even stride could meet the same hour of every day.
        windows = np.sort(np.random.default_rng(0).choice(windows, most, replace=False))
    gram, moments = np.zeros((features, features)), np.zeros((features, horizon * channels))
    length = min(len(windows), max(1, _VALUES_A_BLOCK // (area.size * features)))
    for start in range(0, len(windows), length):
        frames = anomalies[windows[start : start + length, None] + np.arange(history + horizon)]
        x, y = (np.asarray(rows, float) for rows in _rows(frames, area, history, wrap))
        gram += x.T @ x
        moments += x.T @ y

    def solve(ridge: float) -> np.ndarray:
        damped = gram + (ridge * np.trace(gram) / features + 1e-6) * np.eye(features)
        weights = np.linalg.solve(damped, moments).astype(np.float32)
        return rearrange(weights, "(i j x) y -> i j x y", i=STENCIL_SIZE, j=STENCIL_SIZE)

    # The ridge grows where there are so few rows that the weights could memorise them.
    ridge = np.clip((features / (len(windows) * area.size)) ** 2, _RIDGE, 1)
    direct = solve(ridge)
    shape = (1, history, channels, *np.minimum(area.shape, _PROBE_SIDE))
    noise = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    ridge = max(ridge, _ONWARD_RIDGE)
    while _growth(noise, onward := solve(ridge), wrap) >= 1:
        ridge *= 5
    return np.stack([direct, onward])


@partial(jax.jit, static_argnums=2)
def _growth(noise: Array, kernel: Array, wrap: bool) -> Array:
    """The factor by which a stencil, fed its own output, multiplies its fastest-growing pattern."""

    def advance(known: Array, _: None) -> tuple[Array, Array]:
        frames = jnp.concatenate([known, apply_stencil(known, kernel, wrap)], 1)
        known = frames[:, -noise.shape[1] :]
        size = jnp.sqrt(jnp.mean(known**2)) + 1e-12
        return known / size, size

    _, sizes = jax.lax.scan(advance, noise, length=_PROBE_ROUNDS)
    return jnp.exp(jnp.log(sizes[_PROBE_ROUNDS // 2 :]).mean())


@partial(jax.jit, static_argnums=(2, 3))
def _rows(frames: Array, area: Array, history: int, wrap: bool) -> tuple[Array, Array]:
    """The regression's inputs and targets, one weighted row for each cell of each window."""
    known, future = (
        rearrange(part, "b t r c v -> b r c (t v)") for part in jnp.split(frames, [history], axis=1)
    )
    # A channel that is missing at a cell counts as no anomaly, unless all of them are.
    present = rearrange(~jnp.isnan(frames[:, history:]), "b t r c v -> b r c t v").any(-1).all(-1)
    weight = jnp.sqrt(area[None] * present)[..., None]
    x = weight * neighbourhoods(jnp.nan_to_num(known), STENCIL_SIZE, wrap, "edge")
    y = weight * jnp.nan_to_num(future)
    return x.reshape(-1, x.shape[-1]), y.reshape(-1, y.shape[-1])
