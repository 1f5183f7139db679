"""The structural similarity index, for the loss and for the scores."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from stacjax.layers.backend import on_accelerator, padded, stored, unfused

Images = Float[Array, "*lead rows cols"]
Mask = Bool[Array, "*lead rows cols"]

_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2


def ssim_sums(
    x: Images,
    y: Images,
    area: Float[Array, "rows cols"],
    valid: Mask | None = None,
) -> Float[Array, "*lead"]:
    """The area-weighted sum of local SSIM in each image.

    SSIM = (2 mx my + C1)(2 cov + C2) / ((mx^2 + my^2 + C1)(var x + var y + C2)), for images scaled
    to a range of 0 to 1. The moments come from the valid cells of each 11 x 11 Gaussian window
    that lies inside the grid; the window shrinks to fit a smaller grid.
    """
    lead, x, y = x.shape[:-2], x.reshape(-1, *area.shape), y.reshape(-1, *area.shape)
    # Moments about mid-range lose fewer digits to cancellation.
    x, y, weight, share = x - 0.5, y - 0.5, area[None], jnp.ones(())
    if valid is not None:
        valid = valid.reshape(x.shape)
        x, y, weight = (jnp.where(valid, images, 0) for images in (x, y, weight))
        share = 1 / jnp.maximum(_blur(valid.astype(x.dtype), x.shape[1:]), 1e-6)
    x, y = stored((x, y))
    mean_x, mean_y, products, squares = (
        _blur(images, x.shape[1:]) * share for images in (x, y, x * y, x * x + y * y)
    )
    covariance, variances = products - mean_x * mean_y, squares - mean_x**2 - mean_y**2
    mean_x, mean_y = mean_x + 0.5, mean_y + 0.5
    local = ((2 * mean_x * mean_y + _C1) * (2 * covariance + _C2)) / (
        (mean_x**2 + mean_y**2 + _C1) * (jnp.maximum(variances, 0) + _C2)
    )
    return jnp.sum((_centres(weight) * local).reshape(len(x), -1), 1).reshape(lead)


def ssim_weights(area: Float[Array, "rows cols"], valid: Mask | None) -> Float[Array, "..."]:
    """What to divide `ssim_sums` by for a mean: the area that it summed over."""
    if valid is not None:
        area = jnp.where(valid, jnp.broadcast_to(area, valid.shape), 0)
    return _centres(area).sum((-2, -1))


@partial(jax.custom_vjp, nondiff_argnums=(1,))
@partial(jax.jit, static_argnums=1)
def _blur(images: Array, grid: tuple[int, ...]) -> Array:
    """Convolve with the Gaussian window of this grid, as two sums of shifted copies."""
    down, across = (partial(_blur_along, n, _reach(length)) for n, length in enumerate(grid, 1))
    half = unfused(down, images)
    # An accelerator has the arithmetic to finish the blur inside whatever reads it.
    return across(half) if on_accelerator() else unfused(across, half)


def _blur_transposed(grid: tuple[int, ...], _: None, cotangent: Array) -> tuple[Array]:
    """The window is symmetric, so the transpose is the same blur of a padded image."""
    margins = (0, *(2 * _reach(length) for length in grid))
    shape = [length + 2 * margin for length, margin in zip(cotangent.shape, margins, strict=True)]
    return (_blur(padded(stored(cotangent), shape, margins), grid),)


_blur.defvjp(lambda images, grid: (_blur(images, grid), None), _blur_transposed)


def _blur_along(axis: int, reach: int, images: Array) -> Array:
    window = np.exp(-0.5 * (np.arange(-reach, reach + 1) / _SIGMA) ** 2)
    window = (window / window.sum()).tolist()
    kept = images.shape[axis] - 2 * reach
    shifts = [jax.lax.slice_in_dim(images, n, n + kept, axis=axis) for n in range(len(window))]
    pairs = (window[n] * (shifts[n] + shifts[-1 - n]) for n in range(reach))
    return sum(pairs, window[reach] * shifts[reach])


def _centres(images: Array) -> Array:
    """The cells whose whole window lies inside the grid."""
    rows, cols = (slice(_reach(length), length - _reach(length)) for length in images.shape[-2:])
    return images[..., rows, cols]


def _reach(length: int) -> int:
    return min(_WINDOW // 2, (length - 1) // 2)
