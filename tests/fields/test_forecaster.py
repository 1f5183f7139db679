import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stacjax
from stacjax import InputError


@pytest.fixture(scope="module")
def model(trained):
    return trained[0]


@pytest.fixture(scope="module")
def forecast(model, waves):
    return model.forecast(waves())


def test_forecast_keeps_the_inputs_labels_and_continues_its_times(forecast, waves):
    assert forecast["t2m"].dims == ("time", "lat", "lon")
    assert forecast["t2m"].attrs == {"units": "K"}
    xr.testing.assert_identical(forecast["lat"], waves()["lat"])
    np.testing.assert_array_equal(forecast["time"], pd.date_range("2020-03-31", periods=4))
    np.testing.assert_array_equal(forecast["lead_time"], pd.to_timedelta([1, 2, 3, 4], "D"))


def test_any_horizon_works_and_stays_in_range(model, forecast, waves):
    longer = model.forecast(waves(), horizon=43)
    assert longer.sizes["time"] == 43
    xr.testing.assert_allclose(longer.isel(time=slice(4)), forecast)
    assert np.abs(longer["t2m"] - 280).max() < 15


def test_a_rearranged_file_gives_the_same_forecast_in_its_own_order(model, forecast, waves):
    def rearranged(data):
        data = data.assign_coords(lon=(data["lon"] + 180) % 360 - 180).sortby("lon")
        return (
            data.isel(lat=slice(None, None, -1))
            .transpose("lon", "lat", "time")
            .rename(lat="latitude")
        )

    xr.testing.assert_identical(model.forecast(rearranged(waves())), rearranged(forecast))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(t2m=d["t2m"].assign_attrs(units="Pa")), "in Pa, but K is expected"),
        (lambda d: d - 273.15, "runs from .* trained on 27"),
        (lambda d: d.assign_coords(lat=d["lat"] + 5), "lat -55 to 65.*lat -60 to 60"),
        (lambda d: d.isel(time=slice(None, None, 2)), "step of 2 days.*step of 1 day"),
        (lambda d: d.rename(t2m="air"), "no variable t2m .* It has: air"),
        (lambda d: d.isel(time=slice(2)), "has 2 frames .* starts from 3"),
        (lambda d: d.drop_isel(time=-2), "have a gap"),
    ],
)
def test_data_unlike_the_training_data_is_refused_naming_both(model, waves, spoil, message):
    with pytest.raises(InputError, match=message):
        model.forecast(spoil(waves()))


def test_evaluate_leaves_out_the_fitted_frames_and_says_so(model, waves, capsys):
    scores = model.evaluate(waves())
    assert "leaving out the 72 frames used in fitting" in capsys.readouterr().out
    assert (scores.attrs["windows"], scores.attrs["frames_left_out"]) == (15, 72)
    assert list(scores["method"]) == ["stac", "linear", "persistence", "climatology"]
    assert set(scores) == {"mse", "rmse", "mae", "pearson", "acc", "ssim", "psnr"}
    assert scores["rmse"].attrs["units"] == "K"
    with pytest.raises(InputError, match="nothing to score"):
        model.evaluate(waves().isel(time=slice(74)))


def test_scores_are_those_of_the_forecasts_that_a_user_gets(model, waves):
    data = waves()
    starts = range(72, 87)
    forecasts = np.stack([model.forecast(data.isel(time=slice(n)))["t2m"] for n in starts])
    truth = np.stack([data["t2m"][n : n + 4] for n in starts])
    last = data["t2m"].values[71:86, None]
    weights = np.cos(np.radians(data["lat"].values))
    scores = model.evaluate(data)["rmse"].squeeze()
    for method, frames in (("stac", forecasts), ("persistence", last)):
        expected = np.average(((frames - truth) ** 2).mean((0, 3)), 1, weights) ** 0.5
        np.testing.assert_allclose(scores.sel({"method": method}), expected, rtol=1e-4)


def test_a_moved_run_forecasts_the_same_in_a_new_process(
    trained, forecast, waves, python, tmp_path
):
    moved, data = shutil.copytree(trained[1], tmp_path / "moved"), tmp_path / "data.nc"
    waves().to_netcdf(data)
    result = python("-m", "stacjax", "forecast", moved, data, "--out", tmp_path / "f.nc")
    assert result.returncode == 0, result.stderr
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "f.nc", decode_timedelta=True), forecast)


def test_a_run_from_a_newer_format_is_refused(trained, tmp_path):
    text = (trained[1] / "config.json").read_text()
    (tmp_path / "config.json").write_text(
        text.replace('"format_version": 2', '"format_version": 99')
    )
    with pytest.raises(InputError, match="format version 99"):
        stacjax.load(tmp_path)
