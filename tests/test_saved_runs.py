"""Run folders of each released format open and forecast as they did when they were saved.

`saved_runs/format_1` is `stacjax.fit(waves(), out=..., **settings)` with this suite's fixtures,
less its report and its older checkpoint.
"""

from pathlib import Path

import pytest
import xarray as xr

import stacjax
from stacjax.run_folder import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_gives_its_own_forecast(version, waves):
    run = Path(__file__).parent / f"saved_runs/format_{version}"
    model = stacjax.load(run)
    saved = xr.load_dataset(run / "forecast.nc", decode_timedelta=True)
    xr.testing.assert_allclose(model.forecast(waves()), saved, rtol=1e-6, atol=1e-3)
    assert model.params["linear"]["trust"] > 0
    assert model.log[-1]["step"] == 80
