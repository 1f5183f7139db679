"""Real downloads, untouched: each reaches a forecast and scores, or a message with its cause."""

import numpy as np
import pytest

import stacjax

TINY = stacjax.Config(stacjax.ModelConfig(width=8, fourier_layers=1, solver="euler"))


@pytest.mark.accuracy
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("era5/daily_statistics_t2m.nc", (10, 84, 99)),
        ("era5/wind_hourly.nc", (10, 121, 86)),
        ("global-monthly", (10, 181, 360)),
        ("other/cmip_noleap_daily.nc", (10, 6, 5)),
        ("other/kth_handwaving.avi", (10, 120, 160)),
    ],
)
def test_trains_forecasts_and_scores(real_data, tmp_path, name, shape):
    model = stacjax.fit(real_data / name, steps=5, config=TINY, out=tmp_path)
    assert {array.shape for array in model.forecast(real_data / name).values()} == {shape}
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
