"""Scores by lead: area-weighted sums on a device, and the metrics that follow from their totals.

Images are scaled so that the training range, which SSIM and PSNR take as the data's, is 0 to 1.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
from einops import rearrange, repeat
from jaxtyping import Array, Float

from stacjax.layers.grouped import map_groups
from stacjax.layers.ssim import ssim_sums, ssim_weights

METRICS = {
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "pearson": "Pearson correlation",
    "acc": "anomaly correlation",
    "ssim": "structural similarity",
    "psnr": "peak signal-to-noise ratio",
}

# A variance below this share of the mean square is only the rounding of float32 sums.
_LEAST_VARIANCE = 1e-6


def metric_sums(
    forecasts: Float[Array, "methods batch leads channels rows cols"],
    truth: Float[Array, "batch leads channels rows cols"],
    normal: Float[Array, "batch leads channels rows cols"],
    area: Float[Array, "rows cols"],
    centre: Float[Array, " channels"],
    complete: bool = False,
) -> dict[str, Float[Array, "batch leads channels #methods"]]:
    """Each image's sums, less the cells missing in the truth or in `normal`, the climatology.

    Moments are taken about `centre`, a typical value, so that variances keep their digits.
    SSIM takes less work where the images are known to be `complete`.
    """
    batch, leads, channels = truth.shape[:3]
    fields = forecasts, truth[None], normal[None]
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
        mean = {name: total / totals["weight"] for name, total in totals.items()}
        variances = _variance(mean["x"], mean["xx"]) * _variance(mean["y"], mean["yy"])
        return {
            "mse": mean["squared"] * span**2,
            "rmse": np.sqrt(mean["squared"]) * span,
            "mae": mean["absolute"] * span,
            "pearson": (mean["xy"] - mean["x"] * mean["y"]) / np.sqrt(variances),
            "acc": mean["ab"] / np.sqrt(mean["aa"] * mean["bb"]),
            "ssim": totals["ssim"] / totals["ssim_weight"],
            "psnr": -10 * np.log10(mean["squared"]),
        }


def _variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    variance = square - mean**2
    return np.where(variance > _LEAST_VARIANCE * square, variance, np.nan)


def _image_sums(area: Array, complete: bool, images: tuple[Array, ...]) -> dict[str, Array]:
    forecast, truth, normal, centre = images
    valid = ~jnp.isnan(truth) & ~jnp.isnan(normal)
    x, y, a, b = forecast - centre, truth - centre, forecast - normal, truth - normal
    error = forecast - truth
    terms = {"weight": jnp.ones_like(y), "squared": error**2, "absolute": jnp.abs(error)}
    terms |= {"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    terms |= {"aa": a * a, "bb": b * b, "ab": a * b}
    sums = {
        name: rearrange(jnp.where(valid, area[None, None] * term, 0), "n m r c -> n m (r c)").sum(2)
        for name, term in terms.items()
    }
    forecast, truth, each_valid = jnp.broadcast_arrays(forecast, truth, valid)
    return sums | {
        "ssim": ssim_sums(forecast, truth, area, None if complete else each_valid),
        "ssim_weight": ssim_weights(area, valid),
    }
