import jax
import numpy as np
import pytest

from stacjax.evaluation.events import event_counts
from stacjax.evaluation.metrics import metric_sums, metrics_from
from stacjax.evaluation.scoring import added

RNG = np.random.default_rng(0)


def sums_of(forecast, truth, area, centre=0.5):
    """Of one image, in a range of 0 to 1, with a climatology of `centre`."""
    x, y = (np.float32(image)[None, None, None] for image in (forecast, truth))
    arguments = x[None], y, np.full_like(y, centre), np.float32(area), np.float32([centre])
    return jax.device_get(jax.jit(metric_sums)(*arguments))


@pytest.mark.parametrize("shape", [(7, 9), (33, 49)])
def test_a_forecast_2_k_too_warm(shape):
    truth = RNG.normal(0.5, 0.1, shape)
    totals = added([sums_of(truth + 2 / 40, truth, RNG.random(shape))])
    scores = metrics_from(totals, np.array([40.0]))
    expected = {"rmse": 2, "mse": 4, "mae": 2, "pearson": 1, "psnr": 20 * np.log10(20)}
    for name, value in expected.items():
        np.testing.assert_allclose(scores[name], value, rtol=1e-4)


def test_a_constant_forecast_has_no_correlation():
    sums = sums_of(np.zeros((7, 9)), RNG.random((7, 9)), RNG.random((7, 9)), centre=0.3)
    assert np.isnan(metrics_from(added([sums]), np.ones(1))["pearson"])


def test_scores_keep_their_digits_over_billions_of_values():
    """A frame of 1e6 values, then 3,000 times over, with one of 1e-4 the error in between."""
    shape = (1024, 1024)
    truth = np.float32(RNG.normal(0.02, 0.001, shape))
    far, near = (np.float32(truth + size * RNG.normal(size=shape)) for size in (1e-3, 1e-5))
    area = np.float32(RNG.uniform(0.5, 1.5, shape))
    sums = [sums_of(forecast, truth, area, centre=0.02) for forecast in (far, near)]
    scores = metrics_from(added(3000 * sums), np.ones(1))

    x, y, w = (np.ravel(pair).astype(float) for pair in ([far, near], 2 * [truth], 2 * [area]))
    covariance = np.cov(x, y, aweights=w)
    expected = {
        "mse": np.average((x - y) ** 2, weights=w),
        "mae": np.average(np.abs(x - y), weights=w),
        "pearson": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
    }
    for name, value in expected.items():
        assert scores[name].item() == pytest.approx(value, rel=2e-6)


def test_counts_stay_exact_past_what_float32_and_int32_hold():
    cells = 4097**2
    reached = np.ones((1, 1, 1, 4097, 4097), np.int16)
    counts = jax.device_get(jax.jit(event_counts)(reached[None], reached, np.int16([1])))
    assert counts["hits"].item() == cells > 2**24
    assert added(201 * [counts])["events"].item() == 201 * cells > 2**31
