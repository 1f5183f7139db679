"""The forecasts that every score stands beside."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from stacjax.layers.stencil import stencil_forecast

BASELINES = ("linear", "persistence", "climatology")

Forecast = Float[Array, "batch leads channels rows cols"]


def baseline_forecasts(
    last: Float[Array, "batch 1 channels rows cols"],
    anomalies: Float[Array, "batch history channels rows cols"],
    climatology: Forecast,
    scale: Float[Array, "1 1 channels 1 1"],
    stencil: Float[Array, "2 size size inputs outputs"],
    wrap: bool,
) -> tuple[Forecast, Forecast, Forecast]:
    """The `BASELINES`, from the history's last frame and its anomalies in units of `scale`."""
    anomalies = jnp.where(jnp.isnan(anomalies), 0, anomalies)
    linear = climatology + scale * stencil_forecast(anomalies, stencil, wrap, climatology.shape[1])
    return linear, jnp.where(jnp.isnan(last), climatology, last), climatology
