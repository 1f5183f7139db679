"""STAC's benchmarks, on the simulated data that stands in for the paper's."""

import re
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import stacjax
from experiments import gallery
from experiments.summaries import overall_scores
from stacjax.fields.fitting import _split_part
from stacjax.runs.config import Task
from tests.helpers import trainer_for

pytestmark = pytest.mark.slow


def command(python, name, options, out):
    result = python("-m", f"experiments.{name}", *options.split(), "--out", out)
    assert result.returncode == 0, result.stderr
    assert "do not reproduce the paper's" in result.stdout
    return result.stdout


def assert_all_say_simulated(run, *others):
    assert (run / "report.html").exists()
    for file in [*run.glob("[!.]*.*"), *others]:
        assert b"simulated" in re.sub(rb"base64,[^\"]*", b"", file.read_bytes()).lower(), file


@pytest.mark.parametrize(
    "name",
    [
        "wind",
        "turbulence",
        "flame",
        "kth",
        "video_systems/fire",
        pytest.param("shallow_water_ablation/full_0", marks=pytest.mark.extended),
    ],
)
def test_a_paper_preset_has_the_whole_loss_and_data_that_says_simulated(name, monkeypatch):
    """At these sizes, fitting the stencil and compiling take minutes, so only `sevir` does both."""

    def no_stencil(anomalies, _, history, horizon, *__):
        channels = anomalies.shape[-1]
        return np.zeros((2, 5, 5, history * channels, horizon * channels), np.float32)

    def one_jet_repeated(runs, rows, simulate=stacjax.simulate_shallow_water):
        return simulate(1, rows=rows).isel(trajectory=runs * [0])

    monkeypatch.setattr(stacjax, "simulate_shallow_water", one_jet_repeated)
    monkeypatch.setattr("stacjax.fields.training_arrays.fit_stencil", no_stencil)
    job = next(replace(gallery.EXPERIMENTS[name], preset="paper", scale=0).jobs())
    split = tuple(map(_split_part, job.split))
    trainer = trainer_for(job.data, Task(None, job.history, job.horizon, split=split), job.config)
    assert trainer.patch == 16
    record = trainer.data.record
    assert "simulated" in record.title.lower()
    assert all("simulated" in variable.name for variable in record.schema.variables)

    def terms(arrays):
        weights = trainer.objective.init(jax.random.key(0), arrays)
        keys = jax.random.split(jax.random.key(0), 1)
        return trainer.objective.loss(weights, arrays, jnp.zeros(1, int), keys, jnp.zeros(()))[1]

    assert {"adversarial", "ssim", "mse"} <= set(jax.eval_shape(terms, trainer.arrays))


def test_sevirs_paper_preset_takes_steps_and_scores_events(python, tmp_path):
    assert "patch 16" in command(python, "sevir", "--preset paper --steps 2 --scale 0", tmp_path)
    assert {"adversarial", "ssim", "mse"} <= set(stacjax.load(tmp_path).log[-1])
    assert_all_say_simulated(tmp_path)
    assert "method,16,74,133,160,181,219,mean" in (tmp_path / "csi.csv").read_text()
    assert "Critical success index" in (tmp_path / "report.html").read_text()


def test_the_ablation_sets_its_rows_beside_the_papers(python, tmp_path):
    command(python, "shallow_water_ablation", "--steps 2 --scale 0", tmp_path)
    assert_all_say_simulated(tmp_path / "no_cache_0", tmp_path / "summary.csv")
    table = pd.read_csv(tmp_path / "summary.csv", index_col="model")
    assert list(table.index) == ["full", "no_cache", "linear", "persistence"]
    assert table["paper's ratio"]["no_cache"] == pytest.approx(2.77, abs=0.01)


@pytest.mark.parametrize(
    ("name", "steps", "scale"),
    [
        ("turbulence", 150, 1),
        pytest.param("flame", 120, 0.4, marks=pytest.mark.extended),
        pytest.param("video_systems/single_pendulum", 200, 0.25, marks=pytest.mark.extended),
    ],
)
def test_a_short_run_halves_persistence_and_stays_in_range(python, name, steps, scale, tmp_path):
    module, _, system = name.partition("/")
    systems = f"--systems {system}" if system else ""
    command(python, module, f"--steps {steps} --scale {scale} {systems}", tmp_path)
    assert_all_say_simulated(run := tmp_path / system, *tmp_path.glob("summary.csv"))
    rmse = overall_scores(run)["rmse"]
    assert rmse["stac"] < min(rmse["persistence"] / 2, 0.95 * rmse["linear"])
    job = next(replace(gallery.EXPERIMENTS[name], scale=scale).jobs())
    assert np.less(gallery.reach(stacjax.load(run), job), 2)
