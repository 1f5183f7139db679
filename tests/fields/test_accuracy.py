"""Whole runs on real data, with the default network. Minutes each, so they need `-m slow`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stacjax
from experiments.summaries import overall_scores

pytestmark = pytest.mark.slow


def rmse(scores, method):
    """Over all leads, and at the first."""
    mse = scores["mse"].sel({"method": method}).squeeze().values
    return np.sqrt(mse.mean()), np.sqrt(mse[0])


def run(python, *arguments):
    result = python("-m", "stacjax", *arguments)
    assert result.returncode == 0, result.stderr


def test_beats_the_linear_baseline_on_a_short_daily_record(python, real_data, tmp_path):
    store = real_data / "ncep_air_6h.zarr"
    run(python, "train", store, "--every", "1D", "--steps", 600, "--out", tmp_path)
    scores = stacjax.load(tmp_path).evaluate(
        xr.open_dataset(store).isel(time=slice(-4 * 146, None))
    )
    assert rmse(scores, "persistence") == pytest.approx((4.01, 2.37), abs=0.015)
    assert rmse(scores, "climatology") == pytest.approx((3.39, 3.32), abs=0.015)
    assert rmse(scores, "linear") == pytest.approx((3.13, 1.95), abs=0.015)
    (overall, first), linear = rmse(scores, "stac"), rmse(scores, "linear")
    assert overall <= 0.99 * linear[0]
    assert first <= 0.975 * linear[1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("italy_t2m_3h.nc", ""),
        pytest.param("bangladesh", "--steps 200", marks=pytest.mark.extended),
        pytest.param("uk_t2m_hourly.grib", "--steps 600", marks=pytest.mark.extended),
    ],
)
def test_beats_the_linear_baseline_on_era5(python, real_data, tmp_path, name, options):
    run(python, "train", real_data / "era5" / name, *options.split(), "--out", tmp_path)
    rmse = overall_scores(tmp_path)["rmse"]
    assert rmse["stac"] < 0.997 * rmse["linear"]  # A network that adds nothing scores 1.


@pytest.mark.extended
def test_the_six_tables(python, real_data, tmp_path):
    options = "--origins", 1, "--no-variants", "--baselines", "ridge", "--out", tmp_path
    result = python("-m", "experiments.stnn_tables", "--data", real_data / "tables", *options)
    assert result.returncode == 0, result.stderr
    means = pd.read_csv(tmp_path / "scores.csv").pivot_table("nrmse", "table", "method")
    assert np.exp(np.log(means["stacjax"].clip(0.05)).mean()) <= 0.41
    assert (means["stacjax"] < means["published stnn"])[["pendulum", "solar"]].all()
    windows = pd.read_csv(tmp_path / "rolling.csv")
    assert (windows["median stacjax"] <= 1.05 * windows["median last value"]).all()
