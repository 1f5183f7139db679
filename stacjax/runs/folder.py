"""The run folder: what it holds, and the rule that only the same command may write to it."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import filelock
import msgspec

from stacjax.data.files import PathLike, local, remove_unfinished, replacing
from stacjax.data.schema import Schema
from stacjax.errors import InputError
from stacjax.runs.config import Config, Task
from stacjax.runs.migrations import FORMAT_VERSION, migrate
from stacjax.runs.mirror import LOCK, Mirror
from stacjax.training.budget import Budget
from stacjax.training.checkpoints import Checkpoints

# These suit a run to its hardware and leave its steps alone, so it resumes with any.
_MAY_CHANGE = {"micro_batch", "steps_per_dispatch", "checkpoint_seconds", "remat", "unroll"}


@dataclass(frozen=True)
class Manifest:
    """The contents of `config.json`."""

    format_version: int
    title: str
    """What the training data calls itself."""
    checksum: int
    """Of the training data's values and times."""
    task: Task
    config: Config
    budget: Budget
    schema: Schema
    finished_at: int | None = None
    """The step at which training ended, once its checkpoint is saved."""


class RunFolder:
    """The files of one run. For a URL, `path` is a local copy, which `publish` sends back."""

    def __init__(self, place: PathLike) -> None:
        self._mirror = Mirror(os.fspath(place)) if "://" in os.fspath(place) else None
        self.path = self._mirror.local if self._mirror else local(Path(place).expanduser())
        self.checkpoints = Checkpoints(self.path / "checkpoints", f"{self}/checkpoints")
        self._config, self._metrics = self.path / "config.json", self.path / "metrics.jsonl"

    def __str__(self) -> str:
        return self._mirror.url if self._mirror else str(self.path)

    @classmethod
    def for_reading(cls, place: PathLike) -> "RunFolder":
        folder = cls(place)
        if folder._mirror:
            folder._mirror.pull(folder._config.name)
        return folder

    @classmethod
    @contextmanager
    def claimed(cls, place: PathLike) -> Iterator["RunFolder"]:
        """The folder, for this run alone to write in. A run that is killed lets go of it."""
        folder = cls(place)
        with ExitStack() as stack:
            try:
                stack.enter_context(folder._mirror.leased() if folder._mirror else folder._locked())
            except (BlockingIOError, filelock.Timeout) as error:
                raise InputError(
                    f"Another run is using {folder}. Wait for it to end, or choose another --out. "
                    f"If there is surely none, remove its {LOCK}."
                ) from error
            if folder._mirror:
                folder._mirror.pull(folder._config.name)
            yield folder

    @classmethod
    def started_here(cls, place: PathLike) -> bool:
        """Whether this host's own file system has a run there."""
        return (Path(place).expanduser() / "config.json").exists()

    def publish(self) -> None:
        if self._mirror:
            self._mirror.push()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Leaves nothing behind, if no run was started."""
        if not self._config.exists() and (self.path.is_file() or any(self.path.glob("[!.]*"))):
            raise InputError(f"{self} exists and is not a run folder. Choose another --out.")
        made = [path for path in (self.path, *self.path.parents) if not path.exists()]
        with filelock.FileLock(self.path / LOCK, blocking=False):
            if self._config.exists():
                remove_unfinished(self.path)
            try:
                yield
            finally:
                with suppress(OSError):
                    (self.path / LOCK).unlink()
                    for path in made:
                        path.rmdir()

    def read_manifest(self) -> Manifest:
        if not self._config.is_file():
            raise InputError(f"{self} is not a run folder: it has no config.json.")
        try:
            fields = msgspec.json.decode(self._config.read_bytes(), type=dict)
            version = fields.get("format_version")
            if version not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{self._config} has format version {version}, and this stacjax reads "
                    f"1 to {FORMAT_VERSION}. If stacjax wrote it, upgrade stacjax."
                )
            if version != FORMAT_VERSION:
                fields = migrate(fields, self.read_log(), self.checkpoints.newest_step())
            return msgspec.convert(fields, Manifest)
        except msgspec.MsgspecError as error:
            raise InputError(f"{self._config} is damaged: {error}.") from error

    def write_manifest(self, manifest: Manifest) -> None:
        with replacing(self._config) as path:
            path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        self.publish()

    def earlier_run(self, task: Task, config: Config) -> Manifest | None:
        """The run to resume, if there is one. Raises if it has other settings.

        Where `config` leaves the batch or the rate open, the run's own stands.
        """
        if not self._config.exists():
            return None
        manifest = self.read_manifest()
        own = manifest.config.training
        training = config.training.defaulting_to(own.batch, own.learning_rate)
        config = replace(config, training=training)
        before, now = _settings(manifest.task, manifest.config), _settings(task, config)
        if changes := [f"{k} was {v}, not {now[k]}" for k, v in before.items() if now[k] != v]:
            raise InputError(
                f"{self} holds a run with other settings ({'; '.join(changes)}). "
                "Choose another --out, or remove that folder."
            )
        return manifest

    def read_log(self) -> list[dict]:
        lines = self._metrics.read_text().splitlines() if self._metrics.exists() else []
        return [json.loads(line) for line in lines]

    def write_log(self, rows: list[dict]) -> None:
        with replacing(self._metrics) as path:
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _settings(task: Task, config: Config) -> dict[str, object]:
    """Those that a resumed run must keep, by their dotted names."""
    groups = msgspec.to_builtins(config).items()
    nested = {
        f"{group}.{name}": value
        for group, fields in groups
        for name, value in fields.items()
        if name not in _MAY_CHANGE
    }
    return msgspec.to_builtins(task) | nested
