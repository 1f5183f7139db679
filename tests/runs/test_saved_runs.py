"""Run folders of each format open, forecast and resume as they did when they were saved.

Each is `fit` as it is called below, less its report, on the simulated waves beside them: two
variables, a missing cell and a history of three segments. Commit 4acb42d trained `format_1`.
"""

import shutil
from pathlib import Path

import pytest
import xarray as xr

import stacjax
from stacjax.layers.backend import on_accelerator
from stacjax.runs.migrations import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved_runs"
DATA = SAVED / "waves.nc"


def fit(out):
    config = stacjax.Config(stacjax.ModelConfig(width=8))
    return stacjax.fit(DATA, history=5, horizon=4, steps=40, out=out, config=config)


def copy_of(version, tmp_path):
    run = shutil.copytree(SAVED / f"format_{version}", tmp_path / "run")
    return run, xr.load_dataset(run / "forecast.nc", decode_timedelta=True)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def tolerance():
    """An accelerator's products are in bfloat16, and the waves' amplitude is 5."""
    return 0.1 if on_accelerator() else 1e-3


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_is_finished_without_its_report_and_gives_its_own_forecast(
    version, tmp_path, capsys
):
    run, saved = copy_of(version, tmp_path)
    before = contents(run)
    model = stacjax.load(run)
    xr.testing.assert_allclose(model.forecast(DATA), saved, rtol=1e-6, atol=tolerance())
    assert model.params["linear"]["trust"] > 0
    assert model.manifest.finished_at == model.log[-1]["step"] == 40
    assert "unfinished" not in capsys.readouterr().out
    assert contents(run) == before


def test_a_released_run_without_its_last_checkpoint_is_unfinished(tmp_path, capsys):
    run, _ = copy_of(1, tmp_path)
    shutil.rmtree(run / "checkpoints/40")
    stacjax.load(run)
    assert "unfinished, at step 20 of 40" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("as_accelerator", [False, True])
def test_a_released_run_resumes_to_the_same_end(as_accelerator, accelerator, tmp_path):
    run, saved = copy_of(1, tmp_path)
    if as_accelerator:
        accelerator()
    xr.testing.assert_allclose(stacjax.load(run).forecast(DATA), saved, atol=tolerance())

    shutil.rmtree(run / "checkpoints/40")
    assert abs(stacjax.load(run).forecast(DATA) - saved).to_dataarray().max() > 2 * tolerance()
    resumed = fit(run)
    assert [row["step"] for row in resumed.log] == [0, 20, 40]
    xr.testing.assert_allclose(resumed.forecast(DATA), saved, atol=tolerance())
    assert stacjax.load(run).manifest == resumed.manifest
    assert '"finished_at": 40' in (run / "config.json").read_text()
