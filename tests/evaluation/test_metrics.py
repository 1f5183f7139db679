import numpy as np
import pytest

from stacjax.evaluation.metrics import Tally

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(7, 9), (33, 49)])
def test_a_forecast_2_k_too_warm(shape):
    truth = RNG.normal(280, 5, (3, 2, *shape, 1))
    tally = Tally(RNG.random(shape), np.array([260.0]), np.array([40.0]))
    tally.add({"warm": truth + 2}, truth, np.full_like(truth, 280))
    for name, value in {
        "rmse": 2,
        "mse": 4,
        "mae": 2,
        "pearson": 1,
        "psnr": 20 * np.log10(20),
    }.items():
        np.testing.assert_allclose(tally.scores()["warm"][name], value, rtol=1e-4)


def test_batches_add_up_to_the_plain_weighted_formulas():
    normal = 101325 + RNG.normal(size=(5, 1, 6, 8, 1))
    truth = normal + RNG.normal(size=normal.shape)
    forecast = truth + RNG.normal(0.3, 1, normal.shape)
    truth[:, :, :2, :3] = np.nan
    area = RNG.random((6, 8))
    tally = Tally(area, np.array([101320.0]), np.array([10.0]))
    tally.add({"noisy": forecast[:3]}, truth[:3], normal[:3])
    tally.add({"noisy": forecast[[3, 4, 0]]}, truth[[3, 4, 0]], normal[[3, 4, 0]], counted=2)

    known = ~np.isnan(truth)
    x, y, c, w = (
        np.broadcast_to(a, truth.shape)[known] for a in (forecast, truth, normal, area[..., None])
    )
    covariance = np.cov(x, y, aweights=w)
    expected = {
        "mse": np.average((x - y) ** 2, weights=w),
        "mae": np.average(np.abs(x - y), weights=w),
        "pearson": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        "acc": np.sum(w * (x - c) * (y - c))
        / np.sqrt(np.sum(w * (x - c) ** 2) * np.sum(w * (y - c) ** 2)),
    }
    for name, value in expected.items():
        assert tally.scores()["noisy"][name].item() == pytest.approx(value, rel=1e-5)
