import numpy as np
import pytest

from stacjax.tables.methods.burg import burg
from stacjax.tables.methods.forecasters import FORECASTERS
from stacjax.tables.methods.leaders import leaders_effect
from stacjax.tables.methods.ridge import ridge_map
from stacjax.tables.methods.season import shared_period
from stacjax.tables.series import TrainingSeries

TIME = np.arange(130)[:, None]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_known_rows_are_filled_and_scaled_by_themselves():
    rows = np.array([[np.nan, 0.1, 1e200], [1, 0.1, 2e200], [np.nan, 0.1, 3e200], [5, 0.1, np.nan]])
    series = TrainingSeries.of(rows)
    np.testing.assert_allclose(series.unscale(series.values)[:, 0], [1, 1, 3, 5])
    np.testing.assert_allclose(series.values.std(0), [1, 0, 1])
    assert series.unscale(np.ones((1, 3)))[0, 1] == 0.1


def test_the_ridge_equals_weighted_least_squares_over_every_window(monkeypatch):
    monkeypatch.setattr("stacjax.tables.methods.ridge._PENALTIES", np.array([0.3]))
    series, inputs, outputs = TrainingSeries.of(noise(25, 4).cumsum(0)), [], []
    for start, column in np.ndindex(25 - 8 + 1, 4):
        path = series.values[start : start + 8, column] * np.exp((start - 17) / 9 / 2)
        inputs.append(np.diff(path[:5]))
        outputs.append(path[5:] - path[4])
    x, y = np.array(inputs), np.array(outputs)
    slopes = np.linalg.solve(x.T @ x + 0.3 * np.sum(x**2) / 4 * np.eye(4), x.T @ y)
    window = series.values[-5:]
    expected = window[-1] + slopes.T @ np.diff(window, axis=0)
    np.testing.assert_allclose(ridge_map(series, 5, 3, memory=9) @ window, expected)


@pytest.mark.parametrize("pooling", [0, 1])
def test_burg_recovers_an_autoregression(pooling):
    values = noise(4000, 3)
    for row in range(2, len(values)):
        values[row] += 1.2 * values[row - 1] - 0.5 * values[row - 2]
    lags = burg(values, 3, pooling, shrinkage=0)
    np.testing.assert_allclose(lags.T, 3 * [[0, -0.5, 1.2]], atol=0.05)


@pytest.mark.parametrize("period", [7, 24, 55])
def test_the_shared_period_is_found(period):
    values = np.sin(2 * np.pi * TIME / period + noise(20)) ** 3 + 0.2 * noise(130, 20)
    assert shared_period(values) == period


WAVES = np.sin(2 * np.pi * TIME / 17 + 3 * noise(20))
OWN_WAVES = np.sin(TIME / np.linspace(1, 3, 20))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("ridge", WAVES),
        ("long ridge", WAVES),
        ("season", WAVES),
        ("shared levels", WAVES),
        ("recent ridge", np.where(TIME < 60, OWN_WAVES, WAVES)),
        ("own levels", OWN_WAVES),
        ("own changes", OWN_WAVES + TIME / 10),
    ],
)
def test_each_forecaster_continues_its_kind_of_table(name, rows):
    series = TrainingSeries.of(rows[:120])
    error = series.unscale(FORECASTERS[name](series, 10)) - rows[120:]
    assert error.std() < 0.15 * (rows[119] - rows[120:]).std()


@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("delay", [1, 6])
def test_a_leader_is_found_and_noise_is_left_alone(delay, memory):
    rows = noise(206, 22)
    for row in range(1, len(rows)):
        rows[row] += memory * rows[row - 1]
    rows[delay:, 3] = -rows[:-delay, 9]
    series = TrainingSeries.of(rows[:200])
    effect = leaders_effect(series, 6)
    ahead = series.unscale(FORECASTERS["shared levels"](series, 6) + effect)
    assert np.abs(ahead - rows[200:])[:delay, 3].max() < 0.5
    assert np.count_nonzero(effect.any(0)) <= 2
