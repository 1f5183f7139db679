import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stacjax
from experiments.era5_temperature import Experiment
from stacjax.presets import ERA5_PAPER
from stacjax.runs.config import Task
from tests.helpers import trainer_for

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.mark.slow
def test_default_job_has_skill_says_simulated_and_ends_with_the_real_command(python, tmp_path):
    result = python("-m", "experiments.era5_temperature", "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert (
        lines[-1].strip().startswith("python -m experiments.era5_temperature --data weatherbench2")
    )
    assert "ERA5" not in "".join(lines[:-2])
    for name in ("config.json", "metrics.jsonl", "scores.csv", "report.html", "forecast.nc"):
        content = re.sub(rb"base64,[^\"]*", b"", (tmp_path / "run" / name).read_bytes())
        assert b"simulated" in content, name
        assert b"ERA5" not in content, name
    first_day = pd.read_csv(tmp_path / "run/scores.csv").query("lead == 1").set_index("method")
    assert first_day["rmse"]["stac"] <= 0.75 * first_day["rmse"]["linear"]


@pytest.mark.slow
def test_the_job_trains_on_an_accelerators_path_in_bfloat16_on_four_devices(
    python, waves, tmp_path
):
    waves(160).to_netcdf(data := tmp_path / "waves.nc")
    options = "--data", data, "--steps", 60, "--out", tmp_path / "run"
    result = python(
        "-m", "experiments.era5_temperature", *options,
        STACJAX_AS_ACCELERATOR=1, JAX_NUM_CPU_DEVICES=4,
    )  # fmt: skip
    assert result.returncode == 0, result.stderr
    assert "4 x cpu" in result.stdout
    assert "bfloat16" in result.stdout
    assert (tmp_path / "run/report.html").stat().st_size
    first, *_, last = stacjax.load(tmp_path / "run").log
    assert last["validation"] < first["validation"]


@pytest.fixture
def store(waves, tmp_path):
    """A Zarr with WeatherBench 2's layout: six-hourly, longitude before latitude, some all NaN."""
    data = waves(4 * 100, freq="6h", start="2019-11-01").rename(
        t2m="2m_temperature", lat="latitude", lon="longitude"
    )
    data = data.transpose("time", "longitude", "latitude")
    data["snow_depth"] = data["2m_temperature"] * np.nan
    data["temperature"] = data["2m_temperature"].expand_dims(level=[500, 850], axis=1)
    data.to_zarr(
        tmp_path / "era5.zarr", zarr_format=2, encoding={"2m_temperature": {"chunks": (100, 12, 7)}}
    )
    return tmp_path / "era5.zarr", data["2m_temperature"].resample(time="1D").mean()


@pytest.mark.slow
def test_weatherbench2_keeps_daily_means_and_then_needs_no_store(store, tmp_path):
    (path, means), cache = store, tmp_path / "cache"
    with pytest.raises(stacjax.InputError, match="covers 2019 to 2020, not 2018"):
        stacjax.weatherbench2([2018, 2019], cache=cache, store=str(path))
    files = stacjax.weatherbench2([2019, 2020], cache=cache, store=str(path))
    kept = xr.concat([xr.load_dataset(file) for file in files], "time")
    xr.testing.assert_allclose(kept["2m_temperature"], means)

    shutil.rmtree(path)
    out = tmp_path / "run"
    Experiment(
        ("weatherbench2",), years=(2019, 2020), store=str(path), cache=cache, steps=5, out=out
    ).run()
    forecast = xr.load_dataset(out / "forecast.nc")["2m_temperature"]
    assert forecast.sizes == {"time": 10, "longitude": 12, "latitude": 7}
    assert forecast.dims == means.dims


def test_paper_preset_is_table_3_at_180_by_360(waves):
    data = waves(26, rows=181, cols=360).assign_coords(lat=np.linspace(-90, 90, 181))
    trainer = trainer_for(data, Task(), ERA5_PAPER)
    assert trainer.data.record.schema.grid.shape == (180, 360)
    assert (trainer.patch, trainer.segment) == (16, 5)
    model, training = ERA5_PAPER.model, ERA5_PAPER.training
    assert (model.heads, model.fourier_layers, model.width) == (4, 6, 64)
    assert (training.learning_rate, training.epochs, training.batch) == (0.01, 500, 6)
