"""Scores by lead: area-weighted sums on a device, and the metrics that follow from their totals.

Images are scaled so that the training range, which SSIM and PSNR take as the data's, is 0 to 1.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from einops import rearrange, repeat
from jaxtyping import Array, Float

from stacjax.layers.grouped import map_groups
from stacjax.layers.ssim import ssim_sums, ssim_weights

Means = dict[str, Float[np.ndarray, "methods leads channels"]]
"""The area-weighted mean of each of the `_terms`, and of `ssim`, over all the windows."""

# A variance below this share of the mean square is only the rounding of float32 sums.
_LEAST_VARIANCE = 1e-6


class Metric(NamedTuple):
    """A score, as a formula of the `Means` of scaled values."""

    name: str
    formula: Callable[[Means], np.ndarray]
    power: int = 0
    """It has the data's units to this power, and is scaled back to them."""
    units: str | None = None
    """Its own units, if it has some whatever the data's."""


def _pearson(mean: Means) -> np.ndarray:
    variances = _variance(mean["x"], mean["xx"]) * _variance(mean["y"], mean["yy"])
    return (mean["xy"] - mean["x"] * mean["y"]) / np.sqrt(variances)


METRICS = {
    "mse": Metric("mean squared error", lambda mean: mean["squared"], power=2),
    "rmse": Metric("root mean squared error", lambda mean: np.sqrt(mean["squared"]), power=1),
    "mae": Metric("mean absolute error", lambda mean: mean["absolute"], power=1),
    "pearson": Metric("Pearson correlation", _pearson),
    "acc": Metric(
        "anomaly correlation", lambda mean: mean["ab"] / np.sqrt(mean["aa"] * mean["bb"])
    ),
    "ssim": Metric("structural similarity", lambda mean: mean["ssim"]),
    "psnr": Metric(
        "peak signal-to-noise ratio", lambda mean: -10 * np.log10(mean["squared"]), units="dB"
    ),
}
"""Each is a variable of `evaluate`'s result, and a column of `scores.csv` and of the report."""


def _terms(forecast: Array, truth: Array, climatology: Array, centre: Array) -> dict[str, Array]:
    """What is summed over the cells on the device. Each has a value for each cell."""
    error = forecast - truth
    x, y = forecast - centre, truth - centre
    a, b = forecast - climatology, truth - climatology
    return {
        "squared": error**2,
        "absolute": jnp.abs(error),
        **{"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y},
        **{"aa": a * a, "bb": b * b, "ab": a * b},
    }


def metric_sums(
    forecasts: Float[Array, "methods batch leads channels rows cols"],
    truth: Float[Array, "batch leads channels rows cols"],
    climatology: Float[Array, "batch leads channels rows cols"],
    area: Float[Array, "rows cols"],
    centre: Float[Array, " channels"],
    complete: bool = False,
) -> dict[str, Float[Array, "batch leads channels #methods"]]:
    """Each image's sums, less the cells missing in the truth or in the climatology.

    Moments are taken about `centre`, a typical value, so that variances keep their digits.
    SSIM takes less work where the images are known to be `complete`.
    """
    batch, leads, channels = truth.shape[:3]
    fields = forecasts, truth[None], climatology[None]
    images = [rearrange(field, "m b t v r c -> (b t v) m r c") for field in fields]
    centres = repeat(centre, "v -> (n v) 1 1 1", n=batch * leads)
    sums = map_groups(partial(_image_sums, area, complete), (*images, centres))
    return {name: each.reshape(batch, leads, channels, -1) for name, each in sums.items()}


def metrics_from(
    totals: dict[str, Float[np.ndarray, "leads channels #methods"]],
    span: Float[np.ndarray, " channels"],
) -> dict[str, Float[np.ndarray, "methods leads channels"]]:
    """The `METRICS`, for data whose range is `span`. An undefined correlation is NaN."""
    totals = {name: rearrange(total, "t v m -> m t v") for name, total in totals.items()}
    with np.errstate(invalid="ignore", divide="ignore"):
        means = {name: total / totals["weight"] for name, total in totals.items()}
        means["ssim"] = totals["ssim"] / totals["ssim_weight"]
        return {
            name: metric.formula(means) * span**metric.power for name, metric in METRICS.items()
        }


def _variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    variance = square - mean**2
    return np.where(variance > _LEAST_VARIANCE * square, variance, np.nan)


def _image_sums(area: Array, complete: bool, images: tuple[Array, ...]) -> dict[str, Array]:
    forecast, truth, climatology, centre = images
    valid = ~jnp.isnan(truth) & ~jnp.isnan(climatology)
    terms = {"weight": jnp.ones_like(truth)} | _terms(forecast, truth, climatology, centre)
    sums = {
        name: rearrange(jnp.where(valid, area[None, None] * term, 0), "n m r c -> n m (r c)").sum(2)
        for name, term in terms.items()
    }
    forecast, truth, each_valid = jnp.broadcast_arrays(forecast, truth, valid)
    return sums | {
        "ssim": ssim_sums(forecast, truth, area, None if complete else each_valid),
        "ssim_weight": ssim_weights(area, valid),
    }
