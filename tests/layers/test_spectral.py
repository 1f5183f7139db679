import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.spectral import (
    filter_by_fft,
    filter_by_matrices,
    filter_by_two_products,
    spectral_filter,
)


def plain_filter(x, gains):
    spectrum = np.fft.rfft2(x, axes=(1, 2)) * (gains[0] + 1j * gains[1])
    return np.fft.irfft2(spectrum, x.shape[1:3], axes=(1, 2))


def inputs(rows, cols):
    rng = np.random.default_rng(0)
    return rng.normal(size=(2, rows, cols, 3)), rng.normal(size=(2, rows, cols // 2 + 1, 3))


@pytest.mark.parametrize("form", [filter_by_fft, filter_by_matrices, filter_by_two_products])
@pytest.mark.parametrize("shape", [(8, 16), (7, 9), (12, 23), (5, 4), (1, 1)])
def test_each_form_equals_the_float64_filter(form, shape):
    x, gains = inputs(*shape)
    np.testing.assert_allclose(jax.jit(form)(x, gains), plain_filter(x, gains), atol=2e-5)


@pytest.mark.parametrize("shape", [(6, 7), (40, 41)])
def test_bfloat16_works_at_any_size(shape):
    x, gains = inputs(*shape)
    result = jax.jit(spectral_filter)(jnp.asarray(x, jnp.bfloat16), gains)
    assert result.dtype == jnp.bfloat16
    np.testing.assert_allclose(np.asarray(result, float), plain_filter(x, gains), atol=0.1)
