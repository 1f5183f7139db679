import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.cpu import convolution
from stacjax.layers.stencil import apply_stencil, stencil_forecast

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("wrap", "rows"), [(False, 4), (True, 4), (True, 37)])
def test_stencil_equals_its_plain_sum_in_one_band_or_several(
    plain_convolution, monkeypatch, each_path, wrap, rows
):
    monkeypatch.setattr(convolution, "_VALUES_A_BAND", 1)
    images, kernel = RNG.normal(size=(2, 3, 2, rows, 6)), RNG.normal(size=(5, 5, 6, 4))
    results = jax.jit(lambda *arrays: apply_stencil(*arrays, wrap))(images, kernel)
    for history, result in zip(images, results, strict=True):
        expected = plain_convolution(np.dstack(history.reshape(6, rows, 6)), kernel, wrap, True)
        np.testing.assert_allclose(np.dstack(result.reshape(4, rows, 6)), expected, atol=1e-4)


def test_second_stencil_goes_on_from_the_first():
    kernel = jnp.zeros((2, 5, 5, 1, 2)).at[:, 2, 2, 0].set(jnp.array([[3, 2], [0.5, 0.25]]))
    result = stencil_forecast(jnp.ones((1, 1, 1, 3, 3)), kernel, False, 5)
    np.testing.assert_allclose(result[0, :, 0, 0, 0], [3, 2, 1, 0.5, 0.25])
