"""The terms of the loss that compare frames cell by cell: MSE and SSIM."""

from functools import partial

import jax
import jax.numpy as jnp
from einops import rearrange, reduce, repeat
from jaxtyping import Array, Float

from stacjax.layers.backend import on_accelerator
from stacjax.layers.grouped import score_groups
from stacjax.layers.ssim import ssim_sums, ssim_weights
from stacjax.stac.config import LossConfig
from stacjax.stac.training_data import TrainingData

Images = Float[Array, "batch leads outputs rows cols"]
PerExample = Float[Array, " batch"]


def frame_loss(
    forecast: Images,
    truth: Images,
    clock: Float[Array, "batch leads terms"],
    corpus: TrainingData,
    config: LossConfig,
    complete: bool,
) -> tuple[PerExample, dict[str, PerExample]]:
    """w1 MSE + w2 (1 - SSIM), and the terms for the log. If `complete`, no cell is missing."""
    batch, leads, *_ = truth.shape
    valid = None if complete else ~jnp.isnan(truth)

    def normaliser(weights: Array) -> Array:
        total = jnp.broadcast_to(weights, truth.shape[:3]).sum((1, 2))
        return repeat(1 / jnp.maximum(total, 1e-9), "b -> b t", t=leads)

    area = corpus.area[None, None, None]
    cells = jnp.sum(area if valid is None else area * valid, (3, 4))
    emphasis = corpus.emphasis[None] * normaliser(cells)[..., None]
    per_frame = forecast, (truth, clock, emphasis, normaliser(ssim_weights(corpus.area, valid)))
    frames = jax.tree.map(lambda x: x.reshape(batch * leads, *x.shape[2:]), per_frame)
    shared = corpus.area, corpus.climatology, corpus.scale
    scored = score_groups(partial(_score, config, complete), *frames, shared)
    loss, terms = jax.tree.map(lambda x: reduce(x, "(b t) -> b", "sum", t=leads), scored)
    if config.ssim:
        terms["ssim"] = 1 - terms["ssim"]
    return loss + config.ssim, terms


def _score(
    config: LossConfig, complete: bool, forecast: Array, each: tuple, shared: tuple
) -> tuple[Array, dict[str, Array]]:
    """Each frame's share of its example's w1 MSE - w2 SSIM."""
    (truth, clock, emphasis, share), (area, climatology, scale) = each, shared
    valid = None if complete else ~jnp.isnan(truth)
    errors = forecast - truth if valid is None else jnp.where(valid, forecast - truth, 0)
    squares = rearrange(area[None, None] * errors**2, "n v r c -> (n v) (r c)").sum(1)
    mse = jnp.sum(emphasis * squares.reshape(emphasis.shape), 1)
    if not config.ssim:
        return config.mse * mse, {"mse": mse}
    if on_accelerator():  # This joins the kernel that reads it, which a product would not.
        normal = jnp.sum(rearrange(clock, "n k -> k n 1 1 1") * climatology[:, None], 0)
    else:
        normal = jnp.tensordot(clock, climatology, 1)
    x, y = (normal + rearrange(scale, "v -> 1 v 1 1") * images for images in (forecast, truth))
    ssim = share * ssim_sums(x, y, area, valid).sum(1)
    return config.mse * mse - config.ssim * ssim, {"mse": mse, "ssim": ssim}
