"""A whole run's samples a second over the bare step's, with the frames in memory and streamed.

    python -m experiments.whole_run
    python -m experiments.whole_run --case era5 --seconds 60

The first takes about 5 minutes on two CPU cores. A run is `fit` on random data, timed from its
first validation after step 0 to its last. That includes loading every batch, validating, logging
and saving checkpoints. It leaves out compiling, the first reading of the data and the report.
"""

import os
import tempfile
import time
from dataclasses import replace
from statistics import mean, median
from unittest import mock

import jax
import numpy as np
import tyro
import xarray as xr

import stacjax
from experiments.speed.cases import CASES, TOTAL_STEPS
from experiments.throughput import CaseName
from stacjax.fields import feeds
from stacjax.fields.fitting import fit_task
from stacjax.fields.preparing import prepare
from stacjax.fields.trainer import Trainer
from stacjax.runs.config import Task
from stacjax.training.budget import dispatch_length


def main(
    case: CaseName = "small",
    frames: int = 1000,
    seconds: float = 15.0,
    repeats: int = 5,
    batch: int | None = None,
    checkpoint_seconds: float = 10.0,
) -> None:
    """Time the bare step before and after each run, and print the runs' share of its speed.

    Args:
        case: The size of the model and its data.
        frames: The record's length. A tenth of it validates.
        seconds: About how long each run trains.
        repeats: Runs of each kind, which take turns.
        batch: Examples in a step; by default what `fit` chooses for the devices.
        checkpoint_seconds: Time between checkpoints, short enough for a run to write some.
    """
    stacjax.console.quiet = True
    size = CASES[case].with_training(batch=batch, checkpoint_seconds=checkpoint_seconds)
    rng = np.random.default_rng(0)
    fields = rng.standard_normal((size.channels, frames, *size.grid), np.float32)
    data = xr.Dataset({f"v{n}": (("time", "y", "x"), field) for n, field in enumerate(fields)})
    task = Task(history=size.history, horizon=size.horizon, split=(0.9, 0.1, 0))
    with mock.patch.object(feeds, "fits_on_devices", return_value=True):
        trainer = Trainer(prepare(data, task, size.config), task, size.config)
        before = _bare_rate(trainer, seconds / 4)
    config, length = trainer.stepper.config, dispatch_length(trainer.stepper.config)
    task = replace(task, steps=length * max(4, round(seconds * before / config.batch / length)))
    print(f"{case} on {trainer.devices}, batch {config.batch}, {task.steps} steps a run")
    shares: dict[str, list[float]] = {"in memory": [], "streamed": []}
    for name in repeats * list(shares):
        whole = _whole_rate(data, task, trainer.config, resident=name == "in memory")
        after = _bare_rate(trainer, seconds / 4)
        print(f"{name}: {whole:.4g} samples/s; bare, {before:.4g} and {after:.4g}", flush=True)
        shares[name].append(whole / mean([before, after]))
        before = after
    for name, each in shares.items():
        print(f"{name}: {median(each):.0%} of the bare step ({min(each):.0%} to {max(each):.0%})")


def _bare_rate(trainer: Trainer, seconds: float) -> float:
    """Samples a second of dispatches that are queued back to back, on the same batches."""
    stepper = trainer.stepper
    shape = dispatch_length(stepper.config), stepper.config.batch
    dispatch = stepper.send(np.resize(trainer.data.parts.train.windows, shape))
    state = stepper.devices.replicate(stepper.initial_state())
    state, last = jax.block_until_ready(stepper.advance(state, dispatch, TOTAL_STEPS))
    began, count = time.perf_counter(), 0
    while not count or time.perf_counter() - began < seconds:
        state, metrics = stepper.advance(state, dispatch, TOTAL_STEPS)
        jax.block_until_ready(last)
        last, count = metrics, count + 1
    jax.block_until_ready(state)
    return count * shape[0] * shape[1] / (time.perf_counter() - began)


def _whole_rate(data: xr.Dataset, task: Task, config: stacjax.Config, resident: bool) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, STACJAX_MEMORY_GB="inf" if resident else "0"),
        mock.patch.object(feeds, "fits_on_devices", return_value=resident),
    ):
        _, first, *_, last = fit_task(data, task, config, f"{folder}/run").log
    samples = (last["step"] - first["step"]) * config.training.settled().batch
    return samples / (last["seconds"] - first["seconds"])


if __name__ == "__main__":
    tyro.cli(main)
