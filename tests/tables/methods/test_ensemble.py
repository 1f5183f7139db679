import jax
import numpy as np
import pytest

from stacjax import STNN, STNNConfig, TableConfig
from stacjax.parallel.devices import Devices
from stacjax.tables.methods.ensemble import ensemble_stepper, training_data
from stacjax.tables.series import TrainingSeries
from stacjax.training.fixed import train_briefly


@pytest.mark.slow
def test_one_device_and_four_train_the_same_weights():
    rows = np.random.default_rng(0).normal(size=(30, 40)).cumsum(0)
    config = TableConfig(STNNConfig(width=8), batch=6)
    network = STNN(config.model, columns=40, horizon=4)
    data = training_data(
        [TrainingSeries.of(rows[:20]), TrainingSeries.of(rows)], network, ridge=True
    )
    one, four = (
        train_briefly(ensemble_stepper(network, data, config, 0, Devices(count)), 100, 10)
        for count in (1, 4)
    )
    assert np.abs(one["ensemble"]["read"]["kernel"]).max() > 1e-3
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), one, four)
