"""What a run writes while it trains: its log and checkpoints, in a thread of their own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from jaxtyping import PyTree

from stacjax.errors import InputError
from stacjax.runs.folder import Manifest, RunFolder
from stacjax.training.board import board
from stacjax.training.loop import Best, Row, Snapshot


class RunWriter(ExitStack):
    """Without a folder, it only keeps the rows. Leaving it waits for the writes.

    A write that fails sets `failure`, and no more are tried: training must stop on every host
    before one may raise.
    """

    def __init__(
        self, folder: RunFolder | None, manifest: Manifest, model_tree: Callable[[Best], PyTree]
    ) -> None:
        super().__init__()
        self.rows: list[dict] = []
        self.failure: InputError | None = None
        self._folder, self._manifest, self._model_tree = folder, manifest, model_tree
        self._to_board: Callable[[Row], None] | None = None
        self._writer = ThreadPoolExecutor(1)
        self._saving: Future | None = None

    def __exit__(self, *details: PyTree) -> bool | None:
        self._writer.shutdown()
        return super().__exit__(*details)

    def open(self, initial: Snapshot, tensorboard: bool) -> Snapshot:
        """Where training is to start: the newest whole checkpoint, or else `initial`."""
        folder, snapshot = self._folder, initial
        if folder is None:
            return snapshot
        if any(folder.checkpoints.steps()):
            step, trees = folder.checkpoints.load({"training": initial, "model": None})
            folder.checkpoints.set_aside_after(step)
            snapshot = trees["training"]
            self.rows = [row for row in folder.read_log() if step and row["step"] <= step]
        else:
            # Step 0 is quick to make again, and has none before it if its upload was cut short.
            folder.checkpoints.clear()
            folder.write_manifest(self._manifest)
        if tensorboard:
            self._to_board = self.enter_context(board(folder.path / "tensorboard", snapshot.step))
        return snapshot

    def log(self, row: Row) -> None:
        self.rows.append({"data": self._manifest.title} | row)
        if self._folder:
            self._writer.submit(self._write, self._folder.write_log, list(self.rows))
        if self._to_board:
            self._writer.submit(self._write, self._to_board, row)

    def save(self, snapshot: Snapshot) -> None:
        """Returns at once, unless the checkpoint before is still being written."""
        if self._folder:
            trees = {"model": self._model_tree(snapshot.best), "training": snapshot}
            if self._saving:
                self._saving.result()
            save = self._folder.checkpoints.save
            self._saving = self._writer.submit(self._write, save, snapshot.step, trees)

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
