from dataclasses import replace

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from skimage.metrics import structural_similarity

from stacjax.layers.stencil import stencil_forecast
from stacjax.parallel.devices import Devices
from stacjax.runs.config import LossConfig, Task
from tests.helpers import trainer_for

EXAMPLES = np.array([3, 20])


@pytest.fixture(scope="module")
def trainer(waves, settings):
    data = waves(rows=12)
    data -= abs(data["lat"]).astype("f") / 4  # Cold poles, so that each cell keeps its own mean.
    config = replace(settings["config"], loss=LossConfig(area_weights=False))
    return trainer_for(data, Task(history=3, horizon=4), config, Devices(1))


@pytest.fixture(scope="module")
def weights(trainer):
    return trainer.stepper.unflatten(trainer.stepper.initial_state().weights)


def loss(trainer, weights, progress=0.0):
    weights = jax.tree.map(jax.numpy.asarray, weights)
    keys = jax.random.split(jax.random.key(0), 2)
    arrays = jax.numpy.asarray(EXAMPLES), keys, jax.numpy.asarray(progress)
    return trainer.objective.loss(weights, jax.tree.map(jax.numpy.asarray, trainer.arrays), *arrays)


def test_terms_of_the_untrained_model_match_plain_versions(trainer, weights):
    _, terms = jax.jit(lambda weights: loss(trainer, weights))(weights)
    frames, statistics = EXAMPLES[:, None] + np.arange(7), trainer.data.statistics
    windows = trainer.arrays.anomalies[frames]
    guess = np.asarray(
        jax.jit(stencil_forecast, static_argnums=(2, 3))(windows[:, :3], trainer.baseline, True, 4)
    )
    errors = (guess - windows[:, 3:]) / trainer.arrays.linear["spread"][..., None, None]
    np.testing.assert_allclose(terms["mse"], (errors**2).mean((1, 2, 3, 4)), rtol=1e-4)

    values = statistics.scaler.to_values(
        np.moveaxis(guess, 2, -1), trainer.data.record.phases[frames[:, 3:]]
    )
    x, y = (
        (f - statistics.low) / statistics.span
        for f in (values, trainer.data.record.frames[frames[:, 3:]])
    )
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    ssim = [
        structural_similarity(a[..., 0], b[..., 0], channel_axis=0, **options)
        for a, b in zip(x, y, strict=True)
    ]
    np.testing.assert_allclose(terms["ssim"], 1 - np.array(ssim), atol=1e-4)
    total = terms["mse"] + 0.1 * terms["ssim"] + 0.002 * terms["adversarial"]
    np.testing.assert_allclose(terms["loss"], total, rtol=1e-5)


@pytest.mark.slow
def test_each_adversary_is_moved_only_by_its_own_loss(trainer, weights):
    def terms(weights):
        _, terms = loss(trainer, weights)
        return jax.numpy.stack([terms["adversarial"].sum(), terms["discriminator"].sum()])

    jacobian = jax.jit(jax.jacrev(terms))(weights)

    def size(group, term):
        return np.abs(
            ravel_pytree(jax.tree.map(lambda leaf: np.asarray(leaf)[term], jacobian[group]))[0]
        ).max()

    assert size("model", 0) > 0 == size("discriminator", 0)
    assert size("discriminator", 1) > 0 == size("model", 1)


def test_teacher_forcing_fades_out(trainer, weights):
    rng = np.random.default_rng(0)
    shaken = jax.tree.map(lambda leaf: leaf + rng.normal(0, 0.1, leaf.shape).astype("f"), weights)
    mse = jax.jit(lambda progress: loss(trainer, shaken, progress)[1]["mse"])
    assert np.abs(mse(0.0) - mse(1.0)).max() > 1e-4
    np.testing.assert_array_equal(mse(0.3), mse(1.0))


def test_by_default_only_short_rollouts_are_taught():
    assert [LossConfig().forcing(horizon, 5) for horizon in (10, 11)] == [0.3, 0]
    assert LossConfig(teacher_forcing=0.5).forcing(90, 10) == 0.5
