import jax
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from stacjax.layers.ssim import ssim_sums, ssim_weights


def images(shape):
    rng = np.random.default_rng(0)
    x = rng.random(shape)
    return x, (0.6 * x + 0.3 * rng.random(shape))


def ssim(x, y, valid=None):
    area, valid = np.ones(x.shape[-2:]), None if valid is None else np.broadcast_to(valid, x.shape)
    return jax.jit(lambda *a: ssim_sums(*a) / ssim_weights(*a[2:]))(x, y, area, valid)


@pytest.mark.parametrize("shape", [(11, 11), (25, 53), (97, 181)])
def test_equals_scikit_image(each_path, shape):
    x, y = images((2, *shape))
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    expected = [structural_similarity(a, b, **options) for a, b in zip(x, y, strict=True)]
    np.testing.assert_allclose(ssim(x, y), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(7, 9), (1, 4)])
def test_window_shrinks_to_a_tiny_grid(shape):
    x, y = images(shape)
    assert ssim(x, x) == pytest.approx(1, abs=1e-4)
    assert 0 < ssim(x, y) < 0.99


def test_missing_cells_have_no_say():
    x, y = images((20, 30))
    valid = np.arange(30) < 18
    spoiled = np.where(valid, y, np.nan)
    assert ssim(x, spoiled, valid) == ssim(x, y, valid)
    assert ssim(y, spoiled, valid) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("shape", [(14, 19), (4, 7)])
def test_gradient_equals_finite_differences(each_path, shape):
    x, y = images(shape)
    valid = x < 0.9
    with jax.enable_x64():
        total = jax.jit(
            lambda x: ssim_sums(
                x, jax.numpy.asarray(y), jax.numpy.asarray(1 + y), jax.numpy.asarray(valid)
            )
        )
        direction = np.random.default_rng(1).normal(size=shape)
        slope = (total(x + 1e-6 * direction) - total(x - 1e-6 * direction)) / 2e-6
        assert np.vdot(jax.jit(jax.grad(total))(x), direction) == pytest.approx(
            float(slope), rel=1e-5
        )
