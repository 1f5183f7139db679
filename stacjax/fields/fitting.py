"""`fit`: from the user's data to a trained model and its run folder."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import msgspec
import numpy as np

from stacjax.data.files import PathLike
from stacjax.data.read.sources import Data
from stacjax.errors import ClusterError, InputError
from stacjax.fields import preparing
from stacjax.fields.forecaster import Forecaster
from stacjax.fields.results import write_results
from stacjax.fields.summary import summarise
from stacjax.fields.trainer import Trainer
from stacjax.fields.training import plan_run, require_same_data, train_model
from stacjax.parallel import hosts
from stacjax.runs.config import Config, Task
from stacjax.runs.folder import Manifest, RunFolder
from stacjax.terminal import console
from stacjax.training.profiling import trace_steps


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
    """`fit`, with its settings as a `Task`. `minutes` counts from `started`, a monotonic time.

    Every host of a cluster runs this. Within `hosts.together`, an error on one stops them all.
    """
    started, config = started or time.monotonic(), _plain(config)
    _require_valid_call(task, config, out, profile, tensorboard)
    with ExitStack() as stack:
        with hosts.together():
            folder = None  # Only the primary host has one.
            if out is not None and hosts.is_primary():
                folder = stack.enter_context(RunFolder.claimed(out))
            earlier = folder.earlier_run(task, config) if folder else None
            config = _with_batch_and_rate_of(earlier, config)

            record = preparing.read(data, task, config)
            parts = preparing.split(record, task, config)
            prepared = preparing.scale(record, parts, config)

            trainer = Trainer(prepared, task, config)
            if earlier:
                require_same_data(earlier, record, folder)
            console.print(summarise(trainer))
            # The manifest is the run's config.json: its settings and its step count.
            manifest = plan_run(trainer, earlier, started, writes_results=out is not None)

        model = train_model(trainer, manifest, folder, tensorboard)
        if out is None:
            return model
        if profile:
            trace = folder.path / "profile" if folder else None
            trace_steps(trainer.stepper, parts.train.windows, manifest.budget, trace)
            console.print(f"Wrote a trace for Perfetto or XProf in {out}/profile")

        with hosts.together():
            test = parts.test.windows
            scores = model.score(record, test, across_hosts=True) if len(test) else None
            if folder:
                names = write_results(model, record, test, scores, folder.path, with_forecast=True)
                folder.publish()  # To its bucket, if it is in one.
                console.print(f"Wrote {names} in {folder}")
    return model


def _require_valid_call(
    task: Task, config: Config, out: PathLike | None, profile: bool, tensorboard: bool
) -> None:
    """Refuse options that need a run folder and have none, and hosts that disagree."""
    if (profile or tensorboard) and out is None:
        raise InputError("profile and tensorboard write in the run folder. Give out too.")
    hosts.require_same("settings", repr((task, config, profile, out is None)))
    if out is not None and any(held := hosts.gather(RunFolder.started_here(out))) and not held[0]:
        raise ClusterError(
            f"Process {held.index(True)} has a run in {out}, but process 0, which resumes it, has "
            "none. Move it to a folder that all hosts share, or to a gs:// URL."
        )


def _with_batch_and_rate_of(earlier: Manifest | None, config: Config) -> Config:
    """A resumed run keeps the batch and the rate that were chosen for it, on any hardware."""
    own = earlier.config.training if earlier else config.training
    batch, rate = hosts.broadcast(own.batch), hosts.broadcast(own.learning_rate)
    return replace(config, training=config.training.defaulting_to(batch, rate))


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
