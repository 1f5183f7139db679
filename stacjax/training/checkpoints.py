"""Orbax checkpoints: one replica as NumPy arrays, so they carry no device layout."""

from pathlib import Path

from jaxtyping import PyTree
from orbax.checkpoint import v1 as orbax

from stacjax.errors import InputError


class Checkpoints:
    """The two newest checkpoints in a folder. Each is a few named trees, written atomically."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def latest_step(self) -> int | None:
        """An interrupted save leaves only a temporary folder, whose name is not a number."""
        steps = [int(path.name) for path in self._folder.glob("*") if path.name.isdecimal()]
        return max(steps, default=None)

    def save(self, step: int, trees: dict[str, PyTree]) -> None:
        if step == self.latest_step():
            return
        with orbax.training.Checkpointer(
            self._folder,
            save_decision_policy=orbax.training.save_decision_policies.FixedIntervalPolicy(1),
            preservation_policy=orbax.training.preservation_policies.LatestN(2),
            cleanup_tmp_directories=True,
        ) as checkpointer:
            checkpointer.save_checkpointables(step, trees)

    def load(self, name: str, like: PyTree = None) -> PyTree:
        """One tree of the newest checkpoint, with the structure of `like` or as plain dicts."""
        step = self.latest_step()
        if step is None:
            raise InputError(f"{self._folder} holds no checkpoint. Run the training command again.")
        try:
            return orbax.load_checkpointables(self._folder / str(step), {name: like})[name]
        except Exception as error:  # Orbax raises anything up to a bare Exception for a bad file.
            raise InputError(
                f"The checkpoint {self._folder / str(step)} cannot be read "
                f"({type(error).__name__}). Remove that folder to go back to the one before."
            ) from error
