import jax
import numpy as np
import pytest

from stacjax.config import Task
from stacjax.trainer import Trainer
from stacjax.training.devices import Devices


@pytest.fixture(scope="module")
def results(waves, settings):
    """STAC's raw gradients and metrics for one batch of six, on one device and on four."""
    results = []
    for count in (1, 4):
        devices = Devices(count)
        assert len(devices) == count
        trainer = Trainer(waves(), Task(history=3, horizon=4), settings["config"], devices)
        rng = np.random.default_rng(0)
        weights = {
            name: vector + rng.normal(0, 0.1, vector.shape).astype("f")
            for name, vector in trainer.stepper.initial_state().weights.items()
        }
        examples = devices.shard(np.array([[5, 40, 11, 2, 33, 17]]))[:, 0]
        shared = devices.replicate((weights, trainer.corpus, np.int32(7), np.float32(0.1)))
        gradients = devices.map(trainer.stepper.gradients)(*shared[:2], examples, *shared[2:])
        results.append(devices.first(gradients))
    return results


def test_gradients_and_metrics_are_equal_on_one_and_four_devices(results):
    assert set(results[0][0]) == {"model", "discriminator"}
    for one, four in zip(*map(jax.tree.leaves, results), strict=True):
        assert np.abs(one).max() > 0
        np.testing.assert_allclose(four, one, atol=1e-5 * np.abs(one).max())
