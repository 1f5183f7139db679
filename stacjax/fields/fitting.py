"""`fit`: from the user's data to a trained model and its run folder."""

import time
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from signal import Signals

import jax
import msgspec
import numpy as np

from stacjax.data.files import PathLike
from stacjax.data.read.sources import Data
from stacjax.data.record import Record
from stacjax.errors import ClusterError, InputError
from stacjax.fields.forecaster import Forecaster
from stacjax.fields.results import write_results
from stacjax.fields.summary import summarise
from stacjax.fields.trainer import Trainer
from stacjax.parallel import hosts
from stacjax.runs.config import Config, Task
from stacjax.runs.folder import FORMAT_VERSION, Manifest, RunFolder
from stacjax.runs.writer import RunWriter
from stacjax.stac.objective import TRUSTS
from stacjax.terminal import console
from stacjax.training.batches import shuffled_batches
from stacjax.training.budget import Budget, default_budget, timed_budget, validation_interval
from stacjax.training.loop import Snapshot, train
from stacjax.training.profiling import trace_steps
from stacjax.training.stopping import StopRequests, ending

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

    In a cluster, every process must make the same call.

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
        out: A folder or a gs:// URL for checkpoints, scores, a forecast and a report. The same
            call resumes it.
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
    if (profile or tensorboard) and out is None:
        raise InputError("profile and tensorboard write in the run folder. Give out too.")
    hosts.require_same("settings", repr((task, config, profile, out is None)))
    if out is not None and any(held := hosts.gather(RunFolder.started_here(out))) and not held[0]:
        raise ClusterError(
            f"Process {held.index(True)} has a run in {out}, but process 0, which resumes it, has "
            "none. Move it to a folder that all hosts share, or to a gs:// URL."
        )
    with ExitStack() as stack:
        with hosts.together():
            folder = None
            if out is not None and hosts.is_primary():
                folder = stack.enter_context(RunFolder.claimed(out))
            trainer, manifest = _prepare(data, task, config, folder, started, out is not None)
        model = _train(trainer, manifest, folder, tensorboard)
        if profile:
            trace = folder.path / "profile" if folder else None
            trace_steps(trainer.stepper, trainer.parts.train.windows, manifest.budget, trace)
            console.print(f"Wrote a trace for Perfetto or XProf in {out}/profile")
        if out is not None:
            _conclude(model, trainer, folder)
    return model


def _prepare(
    data: Data, task: Task, config: Config, folder: RunFolder | None, started: float, saved: bool
) -> tuple[Trainer, Manifest]:
    """Read the data, and settle the batch, the rate and the steps: a resumed run keeps its own."""
    earlier = folder.earlier_run(task, config) if folder else None
    own = earlier.config.training if earlier else config.training
    batch, rate = hosts.broadcast(own.batch), hosts.broadcast(own.learning_rate)
    training = config.training.defaulting_to(batch, rate)
    trainer = Trainer(data, task, replace(config, training=training))
    config, record, checksum = trainer.config, trainer.record, _checksum(trainer.record)
    if earlier and (earlier.checksum, earlier.schema) != (checksum, record.schema):
        raise InputError(f"{folder} holds a run on other data. Choose another --out, or remove it.")
    console.print(summarise(trainer))
    settled = hosts.broadcast(asdict(earlier.budget) if earlier else None)
    if settled:
        budget = Budget(**settled)
    else:
        budget = _budget(trainer, started, saved)
        interval = validation_interval(budget.steps, len(trainer.validation), config.training)
        budget = replace(budget, interval=interval)
    fresh = Manifest(FORMAT_VERSION, record.title, checksum, task, config, budget, record.schema)
    return trainer, earlier or fresh


def _train(
    trainer: Trainer, manifest: Manifest, folder: RunFolder | None, tensorboard: bool
) -> Forecaster:
    parts, journal = trainer.parts, RunWriter(folder, manifest, trainer.model_tree)
    with StopRequests() as requests, journal:
        with hosts.together():
            stepper = trainer.stepper
            leaves, structure = jax.tree.flatten(
                journal.open(Snapshot.initial(stepper), tensorboard)
            )
            leaves, journal.rows = hosts.broadcast([leaves, journal.rows])
        if (snapshot := jax.tree.unflatten(structure, leaves)).step:
            console.print(f"Resuming from step {snapshot.step}.")
        snapshot = train(
            stepper,
            shuffled_batches(parts.train.windows, stepper.config.batch, stepper.seed),
            trainer.validation,
            manifest.budget,
            snapshot,
            journal.save,
            journal.log,
            halted=lambda: bool(requests.signal or journal.failure),
        )
    with hosts.together():
        if journal.failure:
            raise journal.failure
    if number := max(hosts.gather(requests.signal)):
        saved = f", and saved in {folder}" if folder else ""
        console.print(f"Stopped by {Signals(number).name} at step {snapshot.step}{saved}.")
        raise ending(number)
    best = snapshot.best
    kept = f"the weights of step {best.step}, with {TRUSTS[best.option]:.0%} of their correction"
    if best.step == 0:
        kept = "the untrained model, because training never improved on it in validation"
    console.print(f"Trained for {snapshot.step} steps. Kept {kept}.")
    return Forecaster(manifest, trainer.model_tree(best), journal.rows)


def _conclude(model: Forecaster, trainer: Trainer, folder: RunFolder | None) -> None:
    """All the hosts score the test windows, and the one with the folder writes the results."""
    record, windows = trainer.record, trainer.parts.test.windows
    with hosts.together():
        scores = model.score(record, windows, share=True) if len(windows) else None
        if folder:
            names = write_results(model, record, windows, scores, folder.path, with_forecast=True)
            folder.publish()
            console.print(f"Wrote {names} in {folder}")


def _budget(trainer: Trainer, started: float, with_results: bool) -> Budget:
    task, parts = trainer.task, trainer.parts
    if task.steps:
        return Budget(task.steps)
    if task.minutes is None:
        return default_budget(len(parts.train.windows), trainer.config.training)
    return timed_budget(
        trainer.stepper,
        parts.train.windows,
        trainer.validation,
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
