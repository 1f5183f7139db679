"""Run folders of each released format open and forecast as they did when they were saved.

`saved_runs/format_1` is `stacjax.fit(waves(), out=..., **settings)` with this suite's fixtures,
less its report and its older checkpoint. `format_1_two_variables` was trained by commit 4acb42d on
the simulated waves beside it, with a missing cell and a history of three segments.
"""

import shutil
from pathlib import Path

import pytest
import xarray as xr

import stacjax
from stacjax.layers.backend import on_accelerator
from stacjax.runs.folder import FORMAT_VERSION

TWO_VARIABLES = Path(__file__).parent / "saved_runs/format_1_two_variables"


def tolerance():
    """An accelerator's products are in bfloat16, and the waves' amplitude is 5."""
    return 0.1 if on_accelerator() else 1e-3


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_gives_its_own_forecast(version, waves):
    run = Path(__file__).parent / f"saved_runs/format_{version}"
    model = stacjax.load(run)
    saved = xr.load_dataset(run / "forecast.nc", decode_timedelta=True)
    xr.testing.assert_allclose(model.forecast(waves()), saved, rtol=1e-6, atol=tolerance())
    assert model.params["linear"]["trust"] > 0
    assert model.log[-1]["step"] == 80


@pytest.mark.parametrize("as_accelerator", [False, True])
def test_a_released_run_forecasts_the_same_and_resumes_to_the_same_end(
    as_accelerator, accelerator, tmp_path
):
    data, run = TWO_VARIABLES.with_suffix(".nc"), shutil.copytree(TWO_VARIABLES, tmp_path / "run")
    saved = xr.load_dataset(run / "forecast.nc", decode_timedelta=True)
    if as_accelerator:
        accelerator()
    xr.testing.assert_allclose(stacjax.load(run).forecast(data), saved, atol=tolerance())

    shutil.rmtree(run / "checkpoints/40")
    assert abs(stacjax.load(run).forecast(data) - saved).to_dataarray().max() > 2 * tolerance()
    config = stacjax.Config(stacjax.ModelConfig(width=8))
    resumed = stacjax.fit(data, history=5, horizon=4, steps=40, out=run, config=config)
    assert [row["step"] for row in resumed.log] == [0, 20, 40]
    xr.testing.assert_allclose(resumed.forecast(data), saved, atol=tolerance())
