import sys

import numpy as np
import pandas as pd
import pytest

import stacjax

TABLE = stacjax.simulate_pendulum(columns=6, angle=1.0)
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("arima", "rnn", "kae")]


@pytest.mark.parametrize("method", ["ridge", "svr", "rbf", *SLOW])
def test_each_baseline_follows_a_gentle_pendulum(method, monkeypatch):
    monkeypatch.setattr("stacjax.tables.methods.neural_baselines._STEPS", 200)
    forecast = stacjax.baseline_forecast(TABLE[:70], method, 10, ["f1"])
    assert forecast.index.tolist() == list(range(70, 80))
    assert stacjax.table_scores(forecast, TABLE).loc["f1", "nrmse"] < 0.3


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.svm", None)
    with pytest.raises(stacjax.InputError, match=r'pip install -e ".\[baselines\]"'):
        stacjax.baseline_forecast(TABLE, "svr")


def test_scores():
    table = pd.DataFrame({"a": [9, 0, 0, 0, 1, 2, 4], "flat": 1.0})
    scores = stacjax.table_scores(pd.DataFrame({"a": [2, 2, 5], "flat": 2.0}), table)
    rmse = np.sqrt(2 / 3)
    pcc = np.corrcoef([2, 2, 5], [1, 2, 4])[0, 1]
    expected = [pcc, rmse / np.std([0, 0, 0, 1, 2, 4]), rmse / np.std([1, 2, 4])]
    np.testing.assert_allclose(scores.loc["a"], expected)
    assert scores.loc["flat"].isna().all()
