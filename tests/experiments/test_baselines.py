"""The benchmarks' PyTorch models. These tests skip without the `benchmark` extra."""

from importlib.util import find_spec

import pytest

from experiments.speed.cases import Case
from experiments.speed.timing import compare
from stacjax import Config, ModelConfig, TrainingConfig

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("neuralop"), reason="needs the benchmark extra"),
]


def test_stac_in_pytorch_gives_the_same_forecast_and_the_same_steps():
    """With two channels, a padded grid and a history that is no whole number of segments."""
    training = TrainingConfig(batch=2, learning_rate=3.0, precision="float32")
    config = Config(ModelConfig(width=12, fourier_layers=1, patch=4), training=training)
    case = Case((22, 24), 2, 3, 4, config, wrap=True, clock_terms=3)
    rows = list(compare({"odd": case}, ["stacjax", "torch-eager"], ["forecast", "train"], 1))
    assert [row["contender"] for row in rows] == 2 * ["stacjax", "torch-eager"]
    assert max(row["difference"] for row in rows) < 1e-4
    assert rows[3]["gflop_per_sample"] > 2 * rows[1]["gflop_per_sample"] > 0


def test_the_fno_learns_a_travelling_wave(python):
    script = """
import numpy as np
from experiments.speed.fno import train_fno
frames = np.sin(np.pi * (np.arange(16) - np.arange(40)[:, None, None, None]) / 4, dtype="f")
frames = frames.repeat(16, 2)
checks = train_fno(frames, np.ones((16, 16)), np.arange(30), 2, 1, 0.003, 5.0)
print(*(np.abs(forecast(np.array([33])) - frames[35]).mean() for _, forecast in checks))
"""
    errors = list(map(float, python("-c", script).stdout.split()))
    assert errors[-1] < errors[0]
