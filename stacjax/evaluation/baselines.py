"""The forecasts that every score stands beside."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float

from stacjax.data.scaling import Scaler
from stacjax.layers.patches import as_frames, as_images
from stacjax.layers.stencil import stencil_forecast


@partial(jax.jit, static_argnums=(2, 3))
def _stencil_forecast(frames: Array, stencil: Array, wrap: bool, leads: int) -> Array:
    return as_frames(stencil_forecast(as_images(frames), stencil, wrap, leads))


def baseline_forecasts(
    history: Float[np.ndarray, "batch history rows cols channels"],
    phases: Float[np.ndarray, "batch frames 2"],
    normal: Scaler,
    stencil: Float[np.ndarray, "2 size size inputs outputs"],
    wrap: bool,
) -> dict[str, Float[np.ndarray, "batch leads rows cols channels"]]:
    """The linear baseline, persistence and climatology, for the phases that follow the history."""
    known = history.shape[1]
    climatology = normal.climatology(phases[:, known:])
    anomalies = np.nan_to_num(normal.to_anomalies(history, phases[:, :known]))
    departure = np.asarray(_stencil_forecast(anomalies, stencil, wrap, climatology.shape[1]))
    last = history[:, -1:]
    return {
        "linear": climatology + normal.scale * departure,
        "persistence": np.where(np.isnan(last), climatology, last),
        "climatology": climatology,
    }
