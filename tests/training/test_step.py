from dataclasses import replace

import jax
import numpy as np
import pytest

from stacjax.parallel.devices import Devices
from stacjax.runs.config import Task
from tests.helpers import trainer_for

pytestmark = pytest.mark.slow

TASK, BATCH = Task(history=3, horizon=4), np.array([[5, 40, 11, 2, 33, 17]])


def with_training(config, **settings):
    return replace(config, training=replace(config.training, **settings))


def gradients(trainer):
    """STAC's raw gradients and metrics for one batch of six."""
    devices, rng = trainer.devices, np.random.default_rng(0)
    weights = {
        name: vector + rng.normal(0, 0.1, vector.shape).astype("f")
        for name, vector in trainer.stepper.initial_state().weights.items()
    }
    weights, *when = devices.replicate((weights, np.int32(7), np.float32(0.1)))
    mapped = devices.map(trainer.stepper.gradients)
    return devices.first(
        mapped(devices.share(trainer.arrays), weights, devices.shard(BATCH)[:, 0], *when)
    )


def assert_equal_results(result, expected):
    assert set(expected[0]) == {"model", "discriminator"}
    for actual, wanted in zip(*map(jax.tree.leaves, (result, expected)), strict=True):
        assert np.abs(wanted).max() > 0
        np.testing.assert_allclose(actual, wanted, atol=1e-5 * np.abs(wanted).max())


@pytest.fixture(scope="module")
def data(waves):
    """Large enough for the CPU's own forms, on a grid that the patch does not divide."""
    return waves(rows=25, cols=40)


@pytest.fixture(scope="module")
def whole_batch(data, settings):
    return gradients(
        trainer_for(data, TASK, with_training(settings["config"], micro_batch=6), Devices(1))
    )


def test_four_devices_that_take_one_example_at_a_time_give_the_same_step(
    data, settings, whole_batch
):
    trainer = trainer_for(data, TASK, with_training(settings["config"], micro_batch=1), Devices(4))
    assert len(trainer.devices) == 4
    assert_equal_results(gradients(trainer), whole_batch)


def test_an_accelerators_forms_with_masks_give_the_same_step(
    data, settings, whole_batch, accelerator
):
    accelerator()
    trainer = trainer_for(
        data, TASK, with_training(settings["config"], precision="float32"), Devices(1)
    )
    trainer.objective = replace(trainer.objective, complete=False)
    assert_equal_results(gradients(trainer), whole_batch)
