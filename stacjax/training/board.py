"""The training log, for TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stacjax.errors import extra
from stacjax.training.loop import Row


@contextmanager
def board(folder: Path, step: int) -> Iterator[Callable[[Row], None]]:
    """A function that logs a row. What an interrupted run logged after `step` is hidden."""
    with extra("tensorboard"):
        from tensorboardX import SummaryWriter

    with SummaryWriter(str(folder), purge_step=step + 1 if step else None) as writer:

        def log(row: Row) -> None:
            for name in row.keys() - {"step"}:
                writer.add_scalar(name, row[name], int(row["step"]))
            writer.flush()

        yield log
