"""A learned filter on the 2-D spectrum of a token grid."""

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

from stacjax.layers.dense import Tokens

Gains = Float[Array, "2 rows modes width"]
"""Real and imaginary parts of one gain per frequency and channel; modes = cols // 2 + 1."""

# The two forms cost the same on a CPU at about this many tokens a side.
_LARGEST_MATRIX_SIDE = 32


def spectral_filter(x: Tokens, gains: Gains) -> Tokens:
    """irfft2(gains * rfft2(x)) over rows and columns, by the faster of two equal forms."""
    small = x.shape[1] + x.shape[2] <= 2 * _LARGEST_MATRIX_SIDE
    return filter_by_matrices(x, gains) if small else filter_by_fft(x, gains)


def filter_by_fft(x: Tokens, gains: Gains) -> Tokens:
    """The filter through the FFT, which has no bfloat16."""
    spectrum = jnp.fft.rfft2(x.astype(jnp.float32), axes=(1, 2))
    filtered = spectrum * (gains[0] + 1j * gains[1])[None]
    return jnp.fft.irfft2(filtered, x.shape[1:3], axes=(1, 2)).astype(x.dtype)


def filter_by_matrices(x: Tokens, gains: Gains) -> Tokens:
    """The filter as four real matrix products, which run on matrix units in any precision."""
    batch, rows, cols, _ = x.shape
    along_cols, along_rows, back_rows, back_cols = (
        jnp.asarray(matrix, x.dtype) for matrix in _transforms(rows, cols)
    )
    half = along_cols @ rearrange(x, "b r c w -> c (r b w)")
    spectrum = along_rows @ rearrange(half, "(m part) (r n) -> m (part r) n", part=2, r=rows)
    real, imaginary = rearrange(spectrum, "m (part r) (b w) -> part m r b w", part=2, b=batch)
    a, b = rearrange(gains.astype(x.dtype), "part r m w -> part m r 1 w")
    filtered = jnp.stack([real * a - imaginary * b, real * b + imaginary * a], axis=1)
    half = back_rows @ rearrange(filtered, "m part r b w -> m (part r) (b w)")
    y = back_cols @ rearrange(half, "m (part r) n -> (m part) (r n)", part=2)
    return rearrange(y, "c (r b w) -> b r c w", r=rows, b=batch)


def _transforms(rows: int, cols: int) -> tuple[np.ndarray, ...]:
    """The four 1-D transforms as real matrices, read off NumPy's FFT of the unit vectors."""
    modes = cols // 2 + 1
    forward = np.fft.rfft(np.eye(cols), axis=0)
    back = [np.fft.irfft(unit * np.eye(modes), cols, axis=0) for unit in (1, 1j)]
    dft = np.fft.fft(np.eye(rows))
    real_dft = np.block([[dft.real, -dft.imag], [dft.imag, dft.real]])
    # One copy per mode makes these batched products, whose result needs no transpose.
    per_mode = np.broadcast_to(real_dft, (modes, 2 * rows, 2 * rows))
    return (
        rearrange([forward.real, forward.imag], "part m c -> (m part) c"),
        per_mode,
        per_mode.swapaxes(1, 2) / rows,
        rearrange(back, "part c m -> c (m part)"),
    )
