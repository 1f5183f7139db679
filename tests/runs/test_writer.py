from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stacjax.runs.folder import RunFolder
from stacjax.runs.writer import RunWriter
from stacjax.training.budget import Budget
from stacjax.training.loop import Best, Snapshot
from stacjax.training.optimiser import TrainState


def snapshot(step, best_step):
    weights = {"model": np.zeros(3, "f")}
    return Snapshot(
        TrainState(np.array(step), weights, weights, {}), Best(weights, best_step, 1, 0)
    )


@pytest.fixture
def writer(tmp_path):
    saved = RunFolder(Path(__file__).parent / "saved_runs/format_2").read_manifest()
    manifest = replace(saved, budget=Budget(800, stop_early=True), finished_at=None)
    writer = RunWriter(RunFolder(tmp_path), manifest, lambda best: best.weights)
    writer.open(snapshot(0, 0), tensorboard=False)
    return writer


@pytest.mark.parametrize(
    ("step", "best_step", "finished_at"), [(300, 200, None), (300, 100, 300), (800, 800, 800)]
)
def test_only_the_end_of_training_is_recorded(writer, step, best_step, finished_at, tmp_path):
    with writer:
        writer.save(snapshot(step, best_step))
    assert RunFolder(tmp_path).checkpoints.steps() == [step]
    assert RunFolder(tmp_path).read_manifest().finished_at == finished_at


def test_a_run_whose_last_checkpoint_cannot_be_written_is_not_finished(writer, tmp_path):
    (tmp_path / "checkpoints").write_text("in the way")
    with writer:
        writer.save(snapshot(800, 800))
    assert "File exists" in str(writer.failure)
    assert RunFolder(tmp_path).read_manifest().finished_at is None
