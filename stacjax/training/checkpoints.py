"""Orbax checkpoints: one replica as NumPy arrays, so they carry no device layout.

Orbax's `v1` interface cannot serve one process of a TPU pod. Its barriers know a process by its
number at the coordinator and its writers by `jax.process_index()`, and there the two differ. The
classes used here go by the second alone.
"""

import json
import logging
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as orbax
from jaxtyping import PyTree

from stacjax.errors import InputError
from stacjax.parallel import hosts
from stacjax.terminal import console

Trees = dict[str, PyTree]


class Checkpoints:
    """The two newest checkpoints in a folder. Each is a few named trees, written atomically."""

    def __init__(self, folder: Path, name: str = "") -> None:
        """`name` is what messages call the folder."""
        self._folder, self._name = folder.resolve(), name or str(folder)

    def steps(self) -> list[int]:
        """Newest first. An interrupted save leaves a folder whose name is not a number."""
        names = (path.name for path in self._folder.glob("*"))
        return sorted(map(int, filter(str.isdecimal, names)), reverse=True)

    def newest_step(self) -> int:
        """Zero if there is no checkpoint."""
        return max(self.steps(), default=0)

    def save(self, step: int, trees: Trees) -> None:
        """An older one goes only once this one is whole."""
        if step in self.steps():
            return
        sums = {name: _checksum(tree) for name, tree in trees.items()}
        options = orbax.CheckpointManagerOptions(
            preservation_policy=orbax.checkpoint_managers.LatestN(2),
            create=False,  # Orbax will not make the folder for only some of the processes.
            cleanup_tmp_directories=True,
            enable_async_checkpointing=False,
            multiprocessing_options=_alone(),
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        handlers = {name: _handler() for name in trees}
        items = {name: orbax.args.PyTreeSave(tree) for name, tree in trees.items()}
        with (
            _plain_errors(self._folder, trees),
            orbax.CheckpointManager(self._folder, options=options, item_handlers=handlers) as saver,
        ):
            saver.save(step, args=orbax.args.Composite(**items), force=True, custom_metadata=sums)

    def load(self, like: Trees) -> tuple[int, Trees]:
        """The newest step that is whole, and its trees: shaped as in `like`, or dicts for None."""
        for step in (steps := self.steps()):
            try:
                return step, self._read(self._folder / str(step), like)
            except Exception as error:  # Orbax raises anything up to a bare Exception.
                if step == steps[-1]:
                    # The fault may lie with this host and not the files, so they are to be kept.
                    raise InputError(
                        f"No checkpoint in {self._name} can be read ({type(error).__name__}: "
                        f"{str(error)[:200]}). If the files are damaged, restore a copy, or train "
                        "from the start with another --out."
                    ) from error
                console.print(
                    f"The checkpoint of step {step} is damaged ({type(error).__name__}), so the "
                    "one before it is used."
                )
        raise InputError(f"{self._name} holds no checkpoint. Run the training command again.")

    def clear(self) -> None:
        for step in self.steps():
            shutil.rmtree(self._folder / str(step))

    def set_aside_after(self, step: int) -> None:
        """Rename the later checkpoints, so that their steps can be saved again."""
        for later in (self._folder / str(n) for n in self.steps() if n > step):
            shutil.rmtree(aside := later.with_suffix(".damaged"), ignore_errors=True)
            later.replace(aside)

    @staticmethod
    def _read(path: Path, like: Trees) -> Trees:
        with orbax.Checkpointer(_handler(), multiprocessing_options=_alone()) as reader:
            trees = {name: reader.restore(path / name, tree) for name, tree in like.items()}
        # `reader.metadata` has them too, but logs a warning for a folder of several trees.
        sums = json.loads((path / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"]
        # Orbax does not notice a changed byte within a large array.
        if any(sums[name] != _checksum(tree) for name, tree in trees.items()):
            raise ValueError("wrong checksum")
        return trees


def _checksum(tree: PyTree) -> int:
    """A sum, so that a tree read back as dicts, in another order, has the same."""
    return sum(map(zlib.crc32, _bytes_of(tree)))


def _bytes_of(tree: PyTree) -> Iterator[bytes]:
    return (np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree))


@contextmanager
def _plain_errors(folder: Path, trees: Trees) -> Iterator[None]:
    """A failed write as one `OSError`, in place of TensorStore's report and Orbax's log of it.

    TensorStore raises a `ValueError` whatever the cause. If that is the disk, then writing the
    same bytes plainly fails too, with the system's own error.
    """
    log, silence = logging.getLogger("absl"), logging.Filter("nothing")
    log.addFilter(silence)
    try:
        yield
    except ValueError:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.writelines(_bytes_of(trees))
        raise
    finally:
        log.removeFilter(silence)


def _handler() -> orbax.PyTreeCheckpointHandler:
    return orbax.PyTreeCheckpointHandler(use_zarr3=True, multiprocessing_options=_alone())


def _alone() -> orbax.options.MultiprocessingOptions:
    """Orbax otherwise waits for every process of a cluster to make the same call."""
    return orbax.options.MultiprocessingOptions(hosts.index(), active_processes={hosts.index()})
