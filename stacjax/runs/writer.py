"""What a run writes while it trains: its log and checkpoints, in a thread of their own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

from jaxtyping import PyTree

from stacjax.errors import InputError, extra
from stacjax.runs.folder import Manifest, RunFolder
from stacjax.training.loop import Best, Snapshot
from stacjax.training.progress import Row


class RunWriter:
    """Without a folder, it only keeps the rows. Leaving its `with` waits for the writes.

    A write that fails sets `failure`, and no more are tried: training must stop on every host
    before one may raise.
    """

    def __init__(
        self, folder: RunFolder | None, manifest: Manifest, model_tree: Callable[[Best], PyTree]
    ) -> None:
        self.manifest = manifest
        self.rows: list[dict] = []
        self.failure: InputError | None = None
        self._folder, self._model_tree = folder, model_tree
        self._tensorboard: Any = None
        self._thread = ThreadPoolExecutor(1)
        self._saving: Future | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        if self._tensorboard:
            self._tensorboard.close()

    def open(self, initial: Snapshot, tensorboard: bool) -> Snapshot:
        """Where training is to start: the newest whole checkpoint, or else `initial`."""
        folder, start = self._folder, initial
        if folder is None:
            return start
        if folder.checkpoints.newest_step() > 0:
            step, trees = folder.checkpoints.load({"training": initial, "model": None})
            folder.checkpoints.set_aside_after(step)
            start = trees["training"]
            self.rows = [row for row in folder.read_log() if step and row["step"] <= step]
        else:
            # Step 0 is quick to make again, and has none before it if its upload was cut short.
            folder.checkpoints.clear()
            folder.write_manifest(replace(self.manifest, finished_at=None))
        if tensorboard:
            with extra("tensorboard"):
                from tensorboardX import SummaryWriter
            # This hides what an interrupted run logged after its checkpoint.
            purge_step = start.step + 1 if start.step else None
            self._tensorboard = SummaryWriter(
                str(folder.path / "tensorboard"), purge_step=purge_step
            )
        return start

    def log(self, row: Row) -> None:
        self.rows.append({"data": self.manifest.title} | row)
        if self._folder:
            self._thread.submit(self._write, self._folder.write_log, list(self.rows))
        if self._tensorboard:
            self._thread.submit(self._write, self._to_tensorboard, row)

    def save(self, snapshot: Snapshot) -> None:
        """Returns at once, unless the checkpoint before is still being written."""
        if finished := snapshot.finished(self.manifest.budget):
            self.manifest = replace(self.manifest, finished_at=snapshot.step)
        if folder := self._folder:
            trees = {"model": self._model_tree(snapshot.best), "training": snapshot}
            if self._saving:
                self._saving.result()
            save = folder.checkpoints.save
            self._saving = self._thread.submit(self._write, save, snapshot.step, trees)
            if finished:
                self._thread.submit(self._write, folder.write_manifest, self.manifest)

    def _to_tensorboard(self, row: Row) -> None:
        for name in row.keys() - {"step"}:
            self._tensorboard.add_scalar(name, row[name], int(row["step"]))
        self._tensorboard.flush()

    def _write(self, write: Callable, *arguments: object) -> None:
        if self.failure or not self._folder:
            return
        steps = self._folder.checkpoints.steps()
        try:
            write(*arguments)
            self._folder.publish()
        except Exception as error:  # Orbax raises anything up to a bare Exception.
            cause = getattr(error, "strerror", None) or error
            kept = f"resumes from step {steps[0]}" if steps else "starts afresh"
            self.failure = InputError(
                f"Cannot write to {self._folder}: {cause}. Once that is put right, the "
                f"same command {kept}."
            )
            self.failure.__cause__ = error
