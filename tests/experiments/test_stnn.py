"""Each experiment on the pendulum at its published size, so that the networks compile once."""

import pandas as pd
import pytest

from experiments import stnn_noise, stnn_sweeps, stnn_tables
from stacjax import InputError, console

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def loud_again():
    yield
    console.quiet = False


def test_tables(tmp_path):
    options = {"origins": 1, "variants": False, "baselines": ("rbf",), "steps": 1}
    stnn_tables.Experiment(tables=("pendulum", "gene"), out=tmp_path, **options).run()
    means = pd.read_csv(tmp_path / "scores.csv").groupby("method")["nrmse"].mean()
    assert means["published stnn"] == pytest.approx(0.1455)
    assert means["stacjax"] < means["rbf"] < 0.3
    assert len(pd.read_csv(tmp_path / "rolling.csv")) == 1
    assert (tmp_path / "plot.png").exists()
    with pytest.raises(InputError, match=r"lacks gene\.csv"):
        stnn_tables.Experiment(tmp_path, tables=("gene",)).run()


def test_noise(tmp_path):
    stnn_noise.Experiment(("pendulum",), (0.0, 0.5), ("ridge",), steps=1, out=tmp_path).run()
    scores = pd.read_csv(tmp_path / "scores.csv").set_index(["method", "noise"])["nrmse"]
    assert scores["published stnn", 0.5] == 0.231
    assert scores["stacjax", 0] < scores["stacjax", 0.5] < 1


def test_sweeps(tmp_path, monkeypatch):
    one = stnn_sweeps.published("sweeps").query(
        "table == 'pendulum' and M == 80 and L == 20 and D == 64"
    )
    monkeypatch.setattr(stnn_sweeps, "published", lambda _: one)
    stnn_sweeps.Experiment(full=True, steps=1, out=tmp_path).run()
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["sweep"].tolist() == ["S8.4", "S9.1", "S9.4", "S9.7"]
    assert (scores["nrmse"] < scores["published_nrmse"]).all()
