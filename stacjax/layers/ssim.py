"""The structural similarity index, for the loss and for the scores."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Bool, Float

Images = Float[Array, "*lead rows cols"]

_WINDOW, _SIGMA = 11, 1.5
_TILE = 64
_C1, _C2 = 0.01**2, 0.03**2


def ssim_sums(
    x: Images, y: Images, area: Float[Array, "rows cols"], valid: Bool[Array, "*#lead rows cols"]
) -> tuple[Float[Array, "*lead"], Float[Array, "*#lead"]]:
    """The area-weighted sum of local SSIM in each image, and the sum of those weights.

    SSIM = (2 mx my + C1)(2 cov + C2) / ((mx^2 + my^2 + C1)(var x + var y + C2)), for images scaled
    to a range of 0 to 1. The moments come from the valid cells of each 11 x 11 Gaussian window
    that lies inside the grid; the window shrinks to fit a smaller grid.
    """
    # Moments about mid-range lose fewer digits to cancellation.
    x, y = jnp.where(valid, x - 0.5, 0), jnp.where(valid, y - 0.5, 0)
    share = 1 / jnp.maximum(_blur(valid.astype(x.dtype)), 1e-6)
    mean_x, mean_y = _blur(x) * share, _blur(y) * share
    covariance = _blur(x * y) * share - mean_x * mean_y
    variances = _blur(x * x + y * y) * share - mean_x**2 - mean_y**2
    mean_x, mean_y = mean_x + 0.5, mean_y + 0.5
    local = ((2 * mean_x * mean_y + _C1) * (2 * covariance + _C2)) / (
        (mean_x**2 + mean_y**2 + _C1) * (jnp.maximum(variances, 0) + _C2)
    )
    top, left = (
        (full - kept) // 2 for full, kept in zip(area.shape, local.shape[-2:], strict=True)
    )
    weight = jnp.where(valid, jnp.broadcast_to(area, valid.shape), 0)
    weight = weight[..., top : top + local.shape[-2], left : left + local.shape[-1]]
    return jnp.sum(weight * local, (-2, -1)), jnp.sum(weight, (-2, -1))


def _blur(x: Array) -> Array:
    """The Gaussian convolution as banded matrix products, ten times faster on CPU."""
    rows, cols = (length - _window(length) + 1 for length in x.shape[-2:])
    tiles, band = _tiled(x, x.ndim - 1)
    x = jnp.matmul(tiles.reshape(-1, tiles.shape[-1]), band.T, precision="highest")
    tiles, band = _tiled(x.reshape(*tiles.shape[:-2], -1), tiles.ndim - 3)
    x = jnp.matmul(
        jnp.broadcast_to(band, tiles.shape[:-2] + band.shape), tiles, precision="highest"
    )
    return rearrange(x, "... tiles r c -> ... (tiles r) c")[..., :rows, :cols]


def _tiled(x: Array, axis: int) -> tuple[Array, np.ndarray]:
    """Cut an axis into overlapping tiles, so that the band that blurs each is not mostly zeros."""
    size = _window(x.shape[axis])
    outputs = x.shape[axis] - size + 1
    count = math.ceil(outputs / _TILE)
    each = math.ceil(outputs / count)
    x = jnp.pad(x, [(0, (count * each - outputs) * (n == axis)) for n in range(x.ndim)])
    starts = range(0, count * each, each)
    tiles = [jax.lax.slice_in_dim(x, start, start + each + size - 1, axis=axis) for start in starts]
    offset = np.arange(each + size - 1)[None] - np.arange(each)[:, None] - size // 2
    band = np.exp(-0.5 * (offset / _SIGMA) ** 2) * (np.abs(offset) <= size // 2)
    return jnp.stack(tiles, axis), (band / band.sum(1, keepdims=True)).astype(x.dtype)


def _window(length: int) -> int:
    return min(_WINDOW, length - 1 + length % 2)
