"""`fit`: from the user's data to a trained model and its run folder."""

import time
import zlib
from collections.abc import Sequence
from contextlib import nullcontext

import msgspec
import numpy as np

from stacjax.config import Config, Task
from stacjax.data.pipeline import shuffled_batches
from stacjax.data.record import Record
from stacjax.data.sources import Data
from stacjax.errors import InputError
from stacjax.files import PathLike
from stacjax.forecaster import Forecaster
from stacjax.results import write_results
from stacjax.run_folder import FORMAT_VERSION, Manifest, RunFolder
from stacjax.stac.objective import TRUSTS
from stacjax.summary import summarise
from stacjax.terminal import console
from stacjax.trainer import Trainer
from stacjax.training.board import board
from stacjax.training.budget import Budget, default_budget, timed_budget, validation_sample
from stacjax.training.loop import Row, Snapshot, train
from stacjax.training.profiling import trace_steps

# What scoring and the report cost: compiling and drawing, then so many validations a test window.
_RESULTS_SECONDS, _RESULTS_VALIDATIONS = 8.0, 3.0


def fit(
    data: Data,
    variables: str | Sequence[str] | None = None,
    history: int = 5,
    horizon: int = 10,
    every: str | None = None,
    split: Sequence[object] = (0.7, 0.1, 0.2),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    config: Config | None = None,
    profile: bool = False,
    tensorboard: bool = False,
) -> Forecaster:
    """Train STAC on gridded data, and keep the weights that validate best.

    Args:
        data: An xarray object, an array, a file, a Zarr URL, a folder, a glob, or a list.
        variables: What to forecast; by default every numeric variable over time and the grid.
        history: Frames that a forecast starts from.
        horizon: Frames to forecast in training.
        every: Average to this step first, such as "1D".
        split: Three shares; the dates on which validation and testing start; or three lists of
            trajectory numbers.
        steps: Optimiser steps. With neither this nor `minutes`, the count follows from the data's
            size and training stops when validation stalls.
        minutes: Time for the whole call.
        seed: Seed of all randomness.
        out: A folder for checkpoints, scores, a forecast and a report. The same call resumes it.
        config: Every other setting.
        profile: Also write a JAX trace of a few training steps, in `out`/profile.
        tensorboard: Also log for TensorBoard, in `out`/tensorboard.
    """
    names = [variables] if isinstance(variables, str) else variables
    task = Task(
        variables=None if names is None else tuple(names),
        history=int(history),
        horizon=int(horizon),
        every=every,
        split=tuple(map(_split_part, split)),
        steps=None if steps is None else int(steps),
        minutes=None if minutes is None else float(minutes),
        seed=int(seed),
    )
    return fit_task(data, task, config or Config(), out, profile, tensorboard)


def fit_task(
    data: Data,
    task: Task,
    config: Config,
    out: PathLike | None,
    profile: bool = False,
    tensorboard: bool = False,
    started: float | None = None,
) -> Forecaster:
    """`fit`, with its settings as a `Task`. `minutes` counts from `started`, a monotonic time."""
    started, config = started or time.monotonic(), _plain(config)
    folder = None if out is None else RunFolder(out)
    if (profile or tensorboard) and not folder:
        raise InputError("profile and tensorboard write in the run folder. Give out too.")
    manifest = folder.earlier_run(task, config) if folder else None
    trainer = Trainer(data, task, config)
    record, checksum = trainer.record, _checksum(trainer.record)
    if manifest and (manifest.checksum, manifest.schema) != (checksum, record.schema):
        raise InputError(f"{out} holds a run on other data. Choose another --out, or remove it.")
    console.print(summarise(trainer))
    if manifest is None:
        budget = _budget(trainer, started, with_results=folder is not None)
        manifest = Manifest(
            FORMAT_VERSION, record.title, checksum, task, config, budget, record.schema
        )
    model = _train(trainer, manifest, folder, tensorboard)
    if folder and profile:
        windows, trace = trainer.parts.train.windows, folder.path / "profile"
        trace_steps(trainer.stepper, windows, manifest.budget.steps, trace)
        console.print(f"Wrote a trace for Perfetto or XProf in {trace}")
    if folder:
        write_results(model, record, trainer.parts.test.windows, folder.path, with_forecast=True)
    return model


def _train(
    trainer: Trainer, manifest: Manifest, folder: RunFolder | None, tensorboard: bool
) -> Forecaster:
    stepper, parts = trainer.stepper, trainer.parts
    snapshot, rows = Snapshot.initial(stepper), []
    if folder and folder.checkpoints.latest_step():
        snapshot = folder.checkpoints.load("training", snapshot)
        rows = [row for row in folder.read_log() if row["step"] <= snapshot.step]
        console.print(f"Resuming from step {snapshot.step}.")
    elif folder:
        folder.write_manifest(manifest)

    def save(snapshot: Snapshot) -> None:
        if folder:
            trees = {"model": trainer.model_tree(snapshot.best), "training": snapshot}
            folder.checkpoints.save(snapshot.step, trees)

    def log(row: Row) -> None:
        rows.append({"data": manifest.title} | row)
        if folder:
            folder.write_log(rows)
        if to_board:
            to_board(row)

    batches = shuffled_batches(parts.train.windows, stepper.config.batch, manifest.task.seed)
    validation = validation_sample(parts.validation.windows)
    logged = folder.path / "tensorboard" if folder and tensorboard else None
    with board(logged, snapshot.step) if logged else nullcontext() as to_board:
        batch_of, budget = batches.__getitem__, manifest.budget
        snapshot = train(stepper, batch_of, validation, budget, snapshot, save, log)
    best = snapshot.best
    kept = f"the weights of step {best.step}, with {TRUSTS[best.option]:.0%} of their correction"
    if best.step == 0:
        kept = "the untrained model, because training never improved on it in validation"
    console.print(f"Trained for {snapshot.step} steps. Kept {kept}.")
    return Forecaster(manifest, trainer.model_tree(best), rows)


def _budget(trainer: Trainer, started: float, with_results: bool) -> Budget:
    task, parts = trainer.task, trainer.parts
    if task.steps:
        return Budget(task.steps)
    if task.minutes is None:
        return default_budget(len(parts.train.windows), trainer.config.training)
    return timed_budget(
        trainer.stepper,
        parts.train.windows,
        validation_sample(parts.validation.windows),
        deadline=started + 60 * task.minutes - with_results * _RESULTS_SECONDS,
        scored_afterwards=with_results * _RESULTS_VALIDATIONS * len(parts.test.windows),
    )


def _plain(config: Config) -> Config:
    """The settings as they will read back from the run folder: no lists, and no NumPy numbers."""
    if not isinstance(config, Config):
        raise InputError(f"config must be a stacjax.Config, not a {type(config).__name__}.")
    try:
        text = msgspec.json.encode(config, enc_hook=lambda value: np.asarray(value).tolist())
        return msgspec.json.decode(text, type=Config)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting has the wrong type. {error}.") from error


def _split_part(part: object) -> float | str:
    """A share stays a number; a date or a list of trajectories becomes its command-line text."""
    if isinstance(part, int | float | np.floating):
        return float(part)
    return (
        ",".join(map(str, part))
        if isinstance(part, list | tuple | range | np.ndarray)
        else str(part)
    )


def _checksum(record: Record) -> int:
    arrays = record.checksums, record.times.numbers, record.static
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))
