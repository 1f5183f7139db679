"""The structural similarity index, for the loss and for the scores."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from stacjax.layers.forms import replaceable
from stacjax.layers.gaussian import reach_for, smooth
from stacjax.layers.hints import padded, stored

Images = Float[Array, "*lead rows cols"]
Mask = Bool[Array, "*lead rows cols"]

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
    that lies inside the grid; the window shrinks to fit a smaller grid. `y` is the reference, and
    gets no gradient.
    """
    lead, x, y = x.shape[:-2], x.reshape(-1, *area.shape), y.reshape(-1, *area.shape)
    # Moments about mid-range lose fewer digits to cancellation.
    x, y, weight, share = x - 0.5, y - 0.5, area[None], jnp.ones(())
    if valid is not None:
        valid = valid.reshape(x.shape)
        x, y, weight = (jnp.where(valid, images, 0) for images in (x, y, weight))
        share = 1 / jnp.maximum(_blur(valid.astype(x.dtype), area.shape), 1e-6)
    return _sums(*stored((x, y)), _centres(weight), share).reshape(lead)


def ssim_weights(area: Float[Array, "rows cols"], valid: Mask | None) -> Float[Array, "..."]:
    """What to divide `ssim_sums` by for a mean: the area that it summed over."""
    if valid is not None:
        area = jnp.where(valid, jnp.broadcast_to(area, valid.shape), 0)
    return _centres(area).sum((-2, -1))


def _local(moments: list[Array], share: Array) -> Array:
    mean_x, mean_y, products, squares = (moment * share for moment in moments)
    covariance, variances = products - mean_x * mean_y, squares - mean_x**2 - mean_y**2
    mean_x, mean_y = mean_x + 0.5, mean_y + 0.5
    return ((2 * mean_x * mean_y + _C1) * (2 * covariance + _C2)) / (
        (mean_x**2 + mean_y**2 + _C1) * (jnp.maximum(variances, 0) + _C2)
    )


@jax.custom_vjp
def _sums(x: Array, y: Array, weight: Array, share: Array) -> Array:
    return (weight * _local(local_moments(x, y), share)).reshape(len(x), -1).sum(1)


def _sums_forward(x: Array, y: Array, weight: Array, share: Array) -> tuple[Array, tuple]:
    """Each cell's value and its slopes come from one pass, so the moments need not be stored."""
    local, pull_back = jax.vjp(partial(_local, share=share), local_moments(x, y))
    ((of_x, _, *others),) = pull_back(jnp.broadcast_to(weight, local.shape))
    local, slopes = stored((weight * local, (of_x, *others)))
    return local.reshape(len(x), -1).sum(1), (x, y, slopes)


def _sums_backward(residuals: tuple, change: Array) -> tuple[Array, None, None, None]:
    """The window is symmetric, so the transpose of its blur is the blur of a padded image."""
    x, y, slopes = residuals
    margins = (0, *(2 * reach_for(length) for length in x.shape[1:]))
    shape = [length + margin for length, margin in zip(x.shape, margins, strict=True)]
    of_x, of_products, of_squares = (_blur(padded(s, shape, margins), x.shape[1:]) for s in slopes)
    return change[:, None, None] * (of_x + y * of_products + 2 * x * of_squares), None, None, None


_sums.defvjp(_sums_forward, _sums_backward)


@replaceable
def local_moments(x: Array, y: Array) -> list[Array]:
    """The local means of x, y, x y and x^2 + y^2."""
    return [_blur(images, x.shape[1:]) for images in (x, y, x * y, x * x + y * y)]


@partial(jax.jit, static_argnums=1)  # So that many uses are traced once.
def _blur(images: Array, grid: tuple[int, ...]) -> Array:
    return blur(images, *map(reach_for, grid))


@replaceable
def blur(images: Array, rows: int, cols: int) -> Array:
    """Convolve with a Gaussian window of this reach along the rows and the columns."""
    return smooth(stored(smooth(images, 1, rows)), 2, cols)


def _centres(images: Array) -> Array:
    """The cells whose whole window lies inside the grid."""
    rows, cols = map(reach_for, images.shape[-2:])
    return images[..., rows : images.shape[-2] - rows, cols : images.shape[-1] - cols]
