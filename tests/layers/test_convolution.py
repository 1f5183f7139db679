import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.convolution import apply_stencil, neighbourhoods, stencil_forecast

RNG = np.random.default_rng(0)


def plain_convolution(x, kernel, wrap, repeat_edges):
    rows, cols, reach = *x.shape[:2], len(kernel) // 2
    out = np.zeros((rows, cols, kernel.shape[-1]))
    for row, col, i, j in np.ndindex(rows, cols, *kernel.shape[:2]):
        r, c = row + i - reach, (col + j - reach) % cols if wrap else col + j - reach
        if repeat_edges or (0 <= r < rows and 0 <= c < cols):
            out[row, col] += x[np.clip(r, 0, rows - 1), np.clip(c, 0, cols - 1)] @ kernel[i, j]
    return out


@pytest.mark.parametrize("wrap", [False, True])
def test_a_product_with_neighbourhoods_is_a_convolution(wrap):
    x, kernel = RNG.normal(size=(4, 5, 2)), RNG.normal(size=(3, 3, 2, 3))
    result = np.asarray(neighbourhoods(jnp.asarray(x[None]), 3, wrap))[0] @ kernel.reshape(-1, 3)
    np.testing.assert_allclose(result, plain_convolution(x, kernel, wrap, False), atol=1e-5)


@pytest.mark.parametrize("wrap", [False, True])
def test_stencil_equals_its_plain_sum(wrap):
    frames, kernel = RNG.normal(size=(3, 4, 6, 2)), RNG.normal(size=(5, 5, 6, 4))
    result = apply_stencil(jnp.asarray(frames[None]), jnp.asarray(kernel), wrap)[0]
    expected = plain_convolution(np.concatenate(frames, -1), kernel, wrap, True)
    np.testing.assert_allclose(np.concatenate(result, -1), expected, atol=1e-4)


def test_second_stencil_goes_on_from_the_first():
    kernel = jnp.zeros((2, 5, 5, 1, 2)).at[:, 2, 2, 0].set(jnp.array([[3, 2], [0.5, 0.25]]))
    result = stencil_forecast(jnp.ones((1, 1, 3, 3, 1)), kernel, False, 5)
    np.testing.assert_allclose(result[0, :, 0, 0, 0], [3, 2, 1, 0.5, 0.25])
