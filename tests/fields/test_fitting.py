import gzip
import json
import re
import shutil
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stacjax
from stacjax import InputError


def assert_same_model(one, other):
    for name in ("params", "statistics", "stencil"):
        jax.tree.map(np.testing.assert_array_equal, getattr(one, name), getattr(other, name))


def test_run_folder_holds_every_result(trained):
    _, out = trained
    names = {
        "config.json",
        "checkpoints",
        "metrics.jsonl",
        "scores.csv",
        "forecast.nc",
        "report.html",
    }
    assert {path.name for path in out.iterdir()} == names
    rows = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    assert [row["step"] for row in rows] == [0, 20, 40, 60, 80]
    assert {"mse", "ssim", "adversarial", "discriminator", "validation"} <= set(rows[-1])
    assert rows[-1]["validation"] < rows[0]["validation"]
    assert len(pd.read_csv(out / "scores.csv")) == 4 * 4
    links = re.findall(r'(?:src|href)="(.{5})', (out / "report.html").read_text())
    assert links == ["data:"] * (1 + 3 + 3 * 4)


def test_a_profile_traces_the_step_and_leaves_the_model_alone(trained, waves, settings, tmp_path):
    with pytest.raises(InputError, match="Give out too"):
        stacjax.fit(waves(), profile=True, **settings)
    shutil.copytree(trained[1], tmp_path / "run")
    model = stacjax.fit(waves(), out=tmp_path / "run", profile=True, **settings)
    assert_same_model(model, trained[0])
    (trace,) = (tmp_path / "run/profile").rglob("perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    assert any("fusion" in event.get("name", "") for event in events)


def test_test_frames_have_no_say_in_the_model(trained, waves, settings):
    data = waves()
    data["t2m"][72:] = 1e9
    assert_same_model(stacjax.fit(data, **settings), trained[0])


def test_the_same_call_resumes_and_no_other_overwrites(
    trained, waves, settings, tmp_path, monkeypatch, capsys
):
    def interrupt(_, step, status):
        if step > 40:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("stacjax.training.progress.ProgressBar.update", interrupt)
        stacjax.fit(waves(), out=tmp_path, **settings)
    with pytest.raises(InputError, match="seed was 0, not 1"):
        stacjax.fit(waves(), out=tmp_path, seed=1, **settings)
    with pytest.raises(InputError, match="on other data"):
        stacjax.fit(waves().assign(t2m=lambda d: d["t2m"] + 1), out=tmp_path, **settings)
    stacjax.fit(waves(), out=tmp_path, **settings)
    assert "Resuming from step 40" in capsys.readouterr().out
    resumed = stacjax.load(tmp_path)
    assert_same_model(resumed, trained[0])
    assert [row["step"] for row in resumed.log] == [0, 20, 40, 60, 80]


def test_a_folder_of_other_files_is_left_alone(waves, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        stacjax.fit(waves(), out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_divergence_leaves_a_run_that_still_forecasts(waves, settings, tmp_path):
    config = replace(
        settings["config"], training=stacjax.TrainingConfig(batch=6, learning_rate=1e30)
    )
    with pytest.raises(stacjax.DivergedError):
        stacjax.fit(waves(), out=tmp_path, **settings | {"config": config})
    assert stacjax.load(tmp_path).forecast(waves())["t2m"].notnull().all()


@pytest.mark.slow
def test_awkward_variables(waves, settings, tmp_path, capsys):
    """Land, stray gaps, rain, a constant, an input, a static field, and names like code."""
    base = waves()["t2m"]
    sea = base.where(base["lon"] >= 120).copy()
    sea[::5, 3, 7] = np.nan
    rain, constant = (base - 282).clip(0), xr.full_like(base, 7)
    data = xr.Dataset(
        {"<b>": sea, "=1+1": rain, "c": constant, "u": base, "hills": base[0].drop_vars("time")}
    )
    options = stacjax.DataConfig(
        inputs=["u"], static=("hills",), bounds={"<b>": (-np.inf, np.float32(283))}
    )
    config = replace(settings["config"], data=options)
    model = stacjax.fit(
        data, out=tmp_path, **settings | {"config": config, "steps": None, "minutes": 0.001}
    )
    assert "28 cell(s) have no training value" in capsys.readouterr().out
    assert model.manifest.budget.steps == model.log[-1]["step"] == 5

    forecast = model.forecast(data[["u", "c", "=1+1", "<b>"]])
    assert list(forecast) == ["c", "=1+1", "<b>"]
    assert (forecast["<b>"].isnull() == (base["lon"] < 120)).all()
    assert (forecast["<b>"].max(), forecast["=1+1"].min()) == (283, 0)
    assert (forecast["c"] == 7).all()

    assert list(xr.load_dataset(tmp_path / "forecast.nc")) == ["_<b>", "_=1+1", "c"]
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert set(scores["variable"]) == {"<b>", "'=1+1", "c"}
    assert np.isfinite(scores["rmse"]).all()
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page


def test_a_run_keeps_its_own_batch_and_rate_unless_others_are_asked_for(
    trained, waves, settings, tmp_path, capsys
):
    run = shutil.copytree(trained[1], tmp_path / "run")
    other = replace(settings["config"], training=stacjax.TrainingConfig(batch=4))
    with pytest.raises(InputError, match=r"\(training.batch was 6, not 4\)"):
        stacjax.fit(waves(), out=run, **settings | {"config": other})
    default = stacjax.Config(settings["config"].model)
    model = stacjax.fit(waves(), out=run, **settings | {"config": default})
    assert "batch 6, learning rate 0.02" in capsys.readouterr().out
    assert model.manifest.config == settings["config"]
