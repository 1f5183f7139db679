"""The terms of the loss that compare frames cell by cell: w1 MSE + w2 (1 - SSIM)."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange, repeat
from jaxtyping import Array, Float

from stacjax.layers.dense import combine
from stacjax.layers.grouped import sum_over_frames
from stacjax.layers.ssim import ssim_sums, ssim_weights
from stacjax.stac.config import LossConfig
from stacjax.stac.training_data import TrainingData

Images = Float[Array, "batch leads outputs rows cols"]
PerExample = Float[Array, " batch"]


class Targets(NamedTuple):
    """Each frame's truth and clock, and the weights that turn its sums into its example's means."""

    truth: Array
    clock: Array
    mse_weight: Array
    ssim_weight: Array


def frame_loss(
    forecast: Images,
    truth: Images,
    clock: Float[Array, "batch leads terms"],
    data: TrainingData,
    config: LossConfig,
    complete: bool,
) -> tuple[PerExample, dict[str, PerExample]]:
    """w1 MSE + w2 (1 - SSIM), and the terms for the log. If `complete`, no cell is missing."""
    valid = None if complete else ~jnp.isnan(truth)

    def one_over_total(weights: Array) -> Array:
        total = jnp.broadcast_to(weights, truth.shape[:3]).sum((1, 2))
        return repeat(1 / jnp.maximum(total, 1e-9), "b -> b t", t=truth.shape[1])

    area = data.area[None, None, None]
    scored_area = jnp.sum(area if valid is None else area * valid, (3, 4))
    mse_weight = data.lead_weights[None] * one_over_total(scored_area)[..., None]
    targets = Targets(truth, clock, mse_weight, one_over_total(ssim_weights(data.area, valid)))
    loss, terms = sum_over_frames(partial(_frame_terms, config, complete), forecast, targets, data)
    if config.ssim:
        terms["ssim"] = 1 - terms["ssim"]
    return loss + config.ssim, terms


def _frame_terms(
    config: LossConfig, complete: bool, forecast: Array, targets: Targets, data: TrainingData
) -> tuple[Array, dict[str, Array]]:
    """Each frame's share of its example's w1 MSE - w2 SSIM."""
    truth, clock, mse_weight, ssim_weight = targets
    valid = None if complete else ~jnp.isnan(truth)
    errors = forecast - truth if valid is None else jnp.where(valid, forecast - truth, 0)
    squares = rearrange(data.area[None, None] * errors**2, "n v r c -> (n v) (r c)").sum(1)
    mse = jnp.sum(mse_weight * squares.reshape(mse_weight.shape), 1)
    if not config.ssim:
        return config.mse * mse, {"mse": mse}
    # SSIM compares whole fields, c(t) + s a, and not anomalies.
    climatology, scale = combine(clock, data.climatology), rearrange(data.scale, "v -> 1 v 1 1")
    x, y = climatology + scale * forecast, climatology + scale * truth
    ssim = ssim_weight * ssim_sums(x, y, data.area, valid).sum(1)
    return config.mse * mse - config.ssim * ssim, {"mse": mse, "ssim": ssim}
