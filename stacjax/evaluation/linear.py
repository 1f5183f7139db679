"""The least-squares stencil behind the linear baseline and STAC's linear path."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float, Int

from stacjax.errors import InputError
from stacjax.layers.convolution import STENCIL_SIZE, neighbourhoods

MOST_INPUTS = 256
"""The limit on history x channels. The normal equations grow with its square."""

_MOST_PRODUCTS = 6e10
_VALUES_A_BLOCK = 2**23
# Relative to the inputs' variance: enough to settle directions that the data leaves open.
_RIDGE = 1e-5


def fit_stencil(
    anomalies: Float[np.ndarray, "frames rows cols channels"],
    windows: Int[np.ndarray, " windows"],
    history: int,
    horizon: int,
    area: Float[np.ndarray, "rows cols"],
    wrap: bool,
) -> Float[np.ndarray, "size size inputs outputs"]:
    """The stencil with the least area-weighted squared error from the history to every lead.

    A large record is thinned to evenly spread windows, as a few hundred weights need no more.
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
    # The ridge grows where there are so few rows that the weights could memorise them.
    ridge = np.clip((features / (len(windows) * area.size)) ** 2, _RIDGE, 1)
    gram += (ridge * np.trace(gram) / features + 1e-6) * np.eye(features)
    weights = np.linalg.solve(gram, moments).astype(np.float32)
    return rearrange(
        weights, "(i j inputs) outputs -> i j inputs outputs", i=STENCIL_SIZE, j=STENCIL_SIZE
    )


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
    return x.reshape(-1, x.shape[-1]), (weight * jnp.nan_to_num(future)).reshape(
        -1, future.shape[-1]
    )
