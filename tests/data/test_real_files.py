"""Real downloads, untouched: each reaches a forecast and scores, or a message with its cause."""

import numpy as np
import pytest
import xarray as xr

import stacjax
from stacjax.data.files import write_netcdf
from stacjax.data.read.reading import read_record
from stacjax.data.splits import split_record
from stacjax.data.statistics import Statistics

TINY = stacjax.Config(stacjax.ModelConfig(width=8, fourier_layers=1, solver="euler"))
SHAPES = {
    "era5/daily_statistics_t2m.nc": (10, 84, 99),
    "era5/wind_hourly.nc": (10, 121, 86),
    "global-monthly": (10, 181, 360),
    "other/cmip_noleap_daily.nc": (10, 6, 5),
    "other/kth_handwaving.avi": (10, 120, 160),
}


@pytest.mark.parametrize("name", SHAPES)
def test_is_split_and_scaled_and_its_climatology_saved_as_a_forecast(real_data, tmp_path, name):
    record = read_record(real_data / name)
    parts = split_record(record, (0.7, 0.1, 0.2), 5, 10)
    assert len(parts.test.windows)
    scaler = Statistics.fit(record, parts.train.frames, stacjax.DataConfig()).scaler
    training = np.flatnonzero(parts.train.frames)
    anomalies = scaler.to_anomalies(record.frames[training], record.phases[training])
    np.testing.assert_allclose(np.nanmean(anomalies**2, (0, 1, 2), float), 1, rtol=1e-3)
    future = record.times.following(record.schema.step, 10)
    forecast = record.label(scaler.climatology(future.phases())[None], future)
    write_netcdf(forecast, tmp_path / "forecast.nc")
    saved = xr.load_dataset(tmp_path / "forecast.nc", decode_timedelta=True)
    assert {array.shape for array in saved.values()} == {SHAPES[name]}
    xr.testing.assert_equal(saved, forecast)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["global-monthly", "other/cmip_noleap_daily.nc"])
def test_trains_forecasts_and_scores(real_data, tmp_path, name):
    """Each grid compiles anew, so only the files with unusual time axes go all the way."""
    model = stacjax.fit(real_data / name, steps=5, config=TINY, out=tmp_path)
    assert {array.shape for array in model.forecast(real_data / name).values()} == {SHAPES[name]}
    assert np.isfinite(model.evaluate(real_data / name)["rmse"]).all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("era5/single_time.grib", "single frame"),
        ("era5/wind_uneven_steps.nc", "steps are uneven"),
        ("era5/expver_dimension.nc", "has 20 frames.*lower --horizon"),
        ("other/fds_slice.zip", "archive"),
        ("other/sevir_catalog_resaved.csv", "a table"),
    ],
)
def test_is_refused_with_its_cause(real_data, name, cause):
    with pytest.raises(stacjax.InputError, match=cause):
        stacjax.fit(real_data / name)
