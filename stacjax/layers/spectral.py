"""A learned filter on the 2-D spectrum of a token grid."""

from functools import cache, partial

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.autodiff import saved, with_transpose
from stacjax.layers.dense import Tokens
from stacjax.layers.forms import chosen_forms

Gains = Float[Array, "2 rows modes width"]
"""Real and imaginary parts of one gain per frequency and channel; modes = cols // 2 + 1."""

# The matrices and the FFT cost a CPU the same at about this many tokens a side.
_LARGEST_MATRIX_SIDE = 32


def spectral_filter(x: Tokens, gains: Gains) -> Tokens:
    """irfft2(gains * rfft2(x)) over rows and columns, by the fastest of three equal forms."""
    _, rows, cols, _ = x.shape
    if rows * cols <= chosen_forms().dense_fourier_tokens:
        return filter_by_two_products(x, gains)
    return (filter_by_matrices if suits_matrices(rows, cols) else filter_by_fft)(x, gains)


def suits_matrices(rows: int, cols: int) -> bool:
    return rows + cols <= 2 * _LARGEST_MATRIX_SIDE


def filter_by_fft(x: Tokens, gains: Gains) -> Tokens:
    """The filter through the FFT, which has no bfloat16."""
    spectrum = jnp.fft.rfft2(x.astype(jnp.float32), axes=(1, 2))
    filtered = spectrum * (gains[0] + 1j * gains[1])[None]
    return jnp.fft.irfft2(filtered, x.shape[1:3], axes=(1, 2)).astype(x.dtype)


def filter_by_matrices(x: Tokens, gains: Gains) -> Tokens:
    """The filter as four real matrix products, which run on matrix units in any precision."""
    _, rows, cols, width = x.shape
    along_cols, along_rows, back_rows, back_cols = fourier_matrices(rows, cols)
    half = _times(along_cols, rearrange(x, "b r c w -> (b r) c w"))
    half = rearrange(half, "(b r) (part m) w -> b (r part) (m w)", r=rows, part=2)
    real, imaginary = jnp.split(saved(_times(along_rows, half)), 2, axis=1)
    a, b = rearrange(gains.astype(x.dtype), "part r m w -> part 1 r (m w)")
    half = _times(
        back_rows, jnp.concatenate([real * a - imaginary * b, real * b + imaginary * a], 1)
    )
    half = rearrange(half, "b (r part) (m w) -> (b r) (part m) w", part=2, w=width)
    return _times(back_cols, half).reshape(x.shape)


def filter_by_two_products(x: Tokens, gains: Gains) -> Tokens:
    """The filter with each 2-D transform as one matrix: more arithmetic, in fewer kernels."""
    batch, rows, cols, width = x.shape
    forward, back = _plane_matrices(rows, cols)
    spectrum = saved(_times(forward, x.reshape(batch, -1, width))).reshape(batch, 2, -1, width)
    a, b = rearrange(gains, "part r m w -> part 1 1 (r m) w")
    turned = spectrum[:, ::-1] * jnp.array([-1.0, 1.0]).reshape(1, 2, 1, 1)
    filtered = (a * spectrum + b * turned).astype(x.dtype)
    return _times(back, filtered.reshape(batch, -1, width)).reshape(x.shape)


def _times(matrix: np.ndarray, x: Float[Array, "count inputs rest"]) -> Array:
    """`matrix @ x`, as a batched product, whose result needs no transpose."""

    def product(matrix: np.ndarray, x: Array) -> Array:
        return jnp.broadcast_to(jnp.asarray(matrix, x.dtype), (len(x), *matrix.shape)) @ x

    return with_transpose(partial(product, matrix), partial(product, matrix.T), x)


@cache
def fourier_matrices(rows: int, cols: int) -> tuple[np.ndarray, ...]:
    """The four 1-D transforms as real matrices, read off NumPy's FFT of the unit vectors."""
    forward = np.fft.rfft(np.eye(cols), axis=0)
    back = [np.fft.irfft(unit * np.eye(cols // 2 + 1), cols, axis=0) for unit in (1, 1j)]
    dft = np.fft.fft(np.eye(rows))
    parts = np.array([[dft.real, -dft.imag], [dft.imag, dft.real]])
    along_rows = rearrange(parts, "out part k r -> (out k) (r part)")
    along_cols = np.concatenate([forward.real, forward.imag])
    return along_cols, along_rows, along_rows.T / rows, np.concatenate(back, axis=1)


@cache
def _plane_matrices(rows: int, cols: int) -> tuple[np.ndarray, np.ndarray]:
    """rfft2 and irfft2 as real matrices, with the real parts before the imaginary ones."""
    cells, modes = rows * cols, rows * (cols // 2 + 1)
    forward = np.fft.rfft2(np.eye(cells).reshape(cells, rows, cols)).reshape(cells, modes).T
    units = np.concatenate([np.eye(modes), 1j * np.eye(modes)]).reshape(2 * modes, rows, -1)
    back = np.fft.irfft2(units, (rows, cols)).reshape(2 * modes, cells).T
    return np.concatenate([forward.real, forward.imag]), back
