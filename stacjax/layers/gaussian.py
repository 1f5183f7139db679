"""SSIM's Gaussian window, along one axis."""

import jax
import numpy as np
from jaxtyping import Array

_WINDOW, _SIGMA = 11, 1.5


def reach_for(length: int) -> int:
    """The cells on each side of the window's centre. It shrinks to fit a short axis."""
    return min(_WINDOW // 2, (length - 1) // 2)


def window(reach: int) -> list[float]:
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / _SIGMA) ** 2)
    return (weights / weights.sum()).tolist()


def shifts(images: Array, axis: int, reach: int) -> list[Array]:
    """What each place in the window sees, as the window slides along inside the images."""
    length = images.shape[axis] - 2 * reach
    return [jax.lax.slice_in_dim(images, n, n + length, axis=axis) for n in range(2 * reach + 1)]


def smooth(images: Array, axis: int, reach: int) -> Array:
    """Convolve with the window. It is symmetric, so opposite shifts share a weight."""
    weights, copies = window(reach), shifts(images, axis, reach)
    pairs = (weights[n] * (copies[n] + copies[-1 - n]) for n in range(reach))
    return sum(pairs, weights[reach] * copies[reach])
