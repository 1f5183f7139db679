"""Scores by lead, accumulated batch by batch as area-weighted sums."""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.ssim import ssim_sums, ssim_weights

Frames = Float[np.ndarray, "batch leads rows cols channels"]
PerChannel = Float[np.ndarray, " channels"]

METRICS = {
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "pearson": "Pearson correlation",
    "acc": "anomaly correlation",
    "ssim": "structural similarity",
    "psnr": "peak signal-to-noise ratio",
}


class Tally:
    """One method's running sums. Cells missing in the truth or the climatology are not scored.

    `low` and `span` give the training range, which SSIM and PSNR take as the data's range.
    """

    def __init__(
        self, area: Float[np.ndarray, "rows cols"], low: PerChannel, span: PerChannel
    ) -> None:
        self._area, self._low, self._span = area, low, span
        self._sums: dict[str, np.ndarray] = {}

    def add(
        self, forecast: Frames, truth: Frames, normal: Frames, counted: int | None = None
    ) -> None:
        """Add a batch, or its first `counted` windows. `normal` is the climatology."""
        # Scaled before the cast, so that values far from zero keep their digits.
        scaled = [
            ((f - self._low) / self._span).astype(np.float32) for f in (forecast, truth, normal)
        ]
        for name, sums in _sums(*scaled, self._area).items():
            self._sums[name] = self._sums.get(name, 0) + np.asarray(sums, float)[:counted].sum(0)

    def scores(self) -> dict[str, Float[np.ndarray, "leads channels"]]:
        """Each of `METRICS`, in the data's units. An undefined correlation is NaN."""
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = {name: sums / self._sums["weight"] for name, sums in self._sums.items()}
            variances = (mean["xx"] - mean["x"] ** 2) * (mean["yy"] - mean["y"] ** 2)
            return {
                "mse": mean["squared"] * self._span**2,
                "rmse": np.sqrt(mean["squared"]) * self._span,
                "mae": mean["absolute"] * self._span,
                "pearson": (mean["xy"] - mean["x"] * mean["y"]) / np.sqrt(variances),
                "acc": mean["ab"] / np.sqrt(mean["aa"] * mean["bb"]),
                "ssim": self._sums["ssim"] / self._sums["ssim_weight"],
                "psnr": -10 * np.log10(mean["squared"]),
            }


@jax.jit
def _sums(forecast: Array, truth: Array, normal: Array, area: Array) -> dict[str, Array]:
    forecast, truth, normal = (
        rearrange(frames, "b t r c v -> b t v r c") for frames in (forecast, truth, normal)
    )
    valid = ~jnp.isnan(truth) & ~jnp.isnan(normal)
    x, y, a, b = forecast - 0.5, truth - 0.5, forecast - normal, truth - normal
    terms = {"weight": jnp.ones_like(x), "squared": (x - y) ** 2, "absolute": jnp.abs(x - y)}
    terms |= {"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    terms |= {"aa": a * a, "bb": b * b, "ab": a * b}
    weight = rearrange(area, "r c -> 1 1 1 r c")
    sums = {name: jnp.where(valid, weight * term, 0).sum((3, 4)) for name, term in terms.items()}
    sums["ssim"], sums["ssim_weight"] = (
        ssim_sums(forecast, truth, area, valid),
        ssim_weights(area, valid),
    )
    return sums
