"""A column of white noise follows others a few rows later, so its own past is of no use."""

import jax
import numpy as np
import pytest

import stacjax
from stacjax.parallel.devices import Devices
from stacjax.stnn.objective import EPOCH_SIZE
from stacjax.tables.methods.ensemble import ensemble_stepper, training_data
from stacjax.tables.series import TrainingSeries
from stacjax.training.fixed import train_briefly


@pytest.mark.slow
def test_the_network_learns_to_read_it(monkeypatch):
    """The network is judged by itself, because the blend finds such a column without it."""
    # From its usual window of 200 rows, the network would learn the noise by heart.
    monkeypatch.setattr("stacjax.tables.methods.ensemble.ridge_window", lambda rows: 6)
    rows = np.random.default_rng(0).normal(size=(700, 3))
    # The columns share a network, which could recall an exact copy without reading across them.
    rows[2:, 0] = -rows[:-2, 1]
    config = stacjax.TableConfig(stacjax.STNNConfig(width=16, passes=1), steps=600, batch=32)
    network = stacjax.STNN(config.model, columns=3, horizon=2)
    data = training_data([TrainingSeries.of(rows[:600])], network, ridge=True)
    stepper = ensemble_stepper(network, data, config, 0, Devices(1))
    trained = train_briefly(stepper, EPOCH_SIZE, config.steps)["ensemble"]
    params, draft = jax.tree.map(lambda leaf: leaf[0], (trained, data.draft))

    unseen = np.stack([rows[origin - 6 : origin + 2] for origin in range(600, 698)])
    past, truth = np.split(unseen.astype("f"), [6], 1)
    network_error = jax.jit(network.apply)({"params": params}, past, draft) - truth
    ridge_error = draft.matrix @ past - truth
    assert np.mean(network_error[..., 0] ** 2) < 0.5 * np.mean(ridge_error[..., 0] ** 2)


@pytest.mark.parametrize("delay", [1, 3, 6])
def test_the_blend_finds_it_among_many_without_the_network(delay, monkeypatch):
    def the_means(members, horizon, config, seed):
        return np.zeros((len(members), horizon, 22))

    monkeypatch.setattr("stacjax.tables.backtest.network_forecasts", the_means)
    rows = np.random.default_rng(delay).normal(size=(206, 22))
    rows[delay:, 4] = rows[:-delay, 13]
    error = stacjax.forecast_table(rows[:200], 6, targets=[4])[4].to_numpy() - rows[200:, 4]
    assert np.sqrt(np.mean(error[:delay] ** 2)) < 0.5 * rows[-12:, 4].std()
