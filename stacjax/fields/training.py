"""The training step of `fit`: plan the run, resume it if it was begun, and train to its end."""

import zlib
from dataclasses import asdict, replace
from signal import Signals

import jax

from stacjax.data.record import Record
from stacjax.errors import InputError
from stacjax.fields.forecaster import Forecaster
from stacjax.fields.trainer import Trainer
from stacjax.parallel import hosts
from stacjax.runs.folder import Manifest, RunFolder
from stacjax.runs.migrations import FORMAT_VERSION
from stacjax.runs.writer import RunWriter
from stacjax.stac.objective import TRUSTS
from stacjax.terminal import console
from stacjax.training.batches import shuffled_batches
from stacjax.training.budget import Budget, default_budget, timed_budget, validation_interval
from stacjax.training.loop import Snapshot, train
from stacjax.training.stopping import StopRequests, ending

# What scoring and the report cost: compiling and drawing, then so many validations a test window.
_RESULTS_SECONDS, _RESULTS_VALIDATIONS = 8.0, 3.0


def require_same_data(earlier: Manifest, record: Record, folder: RunFolder | None) -> None:
    if (earlier.checksum, earlier.schema) != (_checksum(record), record.schema):
        raise InputError(f"{folder} holds a run on other data. Choose another --out, or remove it.")


def plan_run(
    trainer: Trainer, earlier: Manifest | None, started: float, writes_results: bool
) -> Manifest:
    """The run's settings and step count. A resumed run keeps its own.

    A run of so many minutes counts them from `started`, and keeps time back for the results.
    """
    record, task, config = trainer.data.record, trainer.task, trainer.config
    if saved := hosts.broadcast(asdict(earlier.budget) if earlier else None):
        budget = Budget(**saved)
    else:
        budget = _budget(trainer, started, writes_results)
        interval = validation_interval(budget.steps, len(trainer.validation), config.training)
        budget = replace(budget, interval=interval)
    return earlier or Manifest(
        FORMAT_VERSION, record.title, _checksum(record), task, config, budget, record.schema
    )


def train_model(
    trainer: Trainer, manifest: Manifest, folder: RunFolder | None, tensorboard: bool
) -> Forecaster:
    """Train from the folder's newest checkpoint, or from the start, and give the best model."""
    windows, writer = (
        trainer.data.parts.train.windows,
        RunWriter(folder, manifest, trainer.model_tree),
    )
    with StopRequests() as requests, writer:
        start, stepper = _starting_point(trainer, writer, tensorboard), trainer.stepper
        end = train(
            stepper,
            shuffled_batches(windows, stepper.config.batch, stepper.seed),
            trainer.validation,
            manifest.budget,
            start,
            writer.save,
            writer.log,
            halted=lambda: bool(requests.signal or writer.failure),
        )
    with hosts.together():
        if writer.failure:
            raise writer.failure
    if number := max(hosts.gather(requests.signal)):
        saved = f", and saved in {folder}" if folder else ""
        console.print(f"Stopped by {Signals(number).name} at step {end.step}{saved}.")
        raise ending(number)
    best = end.best
    kept = f"the weights of step {best.step}, with {TRUSTS[best.option]:.0%} of their correction"
    if best.step == 0:
        kept = "the untrained model, because training never improved on it in validation"
    console.print(f"Trained for {end.step} steps. Kept {kept}.")
    return Forecaster(writer.manifest, trainer.model_tree(best), writer.rows)


def _starting_point(trainer: Trainer, writer: RunWriter, tensorboard: bool) -> Snapshot:
    """Only the primary host reads the folder, so it sends the others what it found."""
    with hosts.together():
        found = writer.open(Snapshot.initial(trainer.stepper), tensorboard)
        leaves, structure = jax.tree.flatten(found)
        leaves, writer.rows = hosts.broadcast([leaves, writer.rows])
    start = jax.tree.unflatten(structure, leaves)
    if start.step:
        console.print(f"Resuming from step {start.step}.")
    return start


def _budget(trainer: Trainer, started: float, writes_results: bool) -> Budget:
    task, parts = trainer.task, trainer.data.parts
    if task.steps:
        return Budget(task.steps)
    if task.minutes is None:
        return default_budget(len(parts.train.windows), trainer.config.training)
    return timed_budget(
        trainer.stepper,
        parts.train.windows,
        trainer.validation,
        deadline=started + 60 * task.minutes - (_RESULTS_SECONDS if writes_results else 0),
        scored_afterwards=_RESULTS_VALIDATIONS * len(parts.test.windows) if writes_results else 0,
    )


def _checksum(record: Record) -> int:
    arrays = record.checksums, record.times.numbers, record.static
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))
