"""The run folder: what it holds, and the rule that only the same command may write to it."""

import json
from dataclasses import dataclass
from pathlib import Path

import msgspec

from stacjax.config import Config, Task
from stacjax.data.schema import Schema
from stacjax.errors import InputError
from stacjax.files import PathLike, replacing
from stacjax.training.budget import Budget
from stacjax.training.checkpoints import Checkpoints

FORMAT_VERSION = 1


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


class RunFolder:
    """The files of one run."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self._config, self._metrics = self.path / "config.json", self.path / "metrics.jsonl"

    def read_manifest(self) -> Manifest:
        if not self._config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.json.")
        try:
            fields = msgspec.json.decode(self._config.read_bytes(), type=dict)
            if (version := fields.get("format_version")) != FORMAT_VERSION:
                raise InputError(
                    f"{self._config} has format version {version}, and this stacjax reads "
                    f"{FORMAT_VERSION}. If stacjax wrote it, upgrade stacjax."
                )
            return msgspec.convert(fields, Manifest)
        except msgspec.MsgspecError as error:
            raise InputError(f"{self._config} is damaged: {error}.") from error

    def write_manifest(self, manifest: Manifest) -> None:
        with replacing(self._config) as path:
            path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")

    def earlier_run(self, task: Task, config: Config) -> Manifest | None:
        """The run to resume, if there is one. Raises if the folder holds anything else."""
        if not self._config.exists():
            if self.path.exists() and (self.path.is_file() or any(self.path.glob("[!.]*"))):
                raise InputError(
                    f"{self.path} exists and is not a run folder. Choose another --out."
                )
            return None
        manifest = self.read_manifest()
        before, now = _settings(manifest.task, manifest.config), _settings(task, config)
        if changes := [f"{k} was {v}, not {now[k]}" for k, v in before.items() if now[k] != v]:
            raise InputError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}). "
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
    groups = msgspec.to_builtins(config).items()
    nested = {
        f"{group}.{name}": value for group, fields in groups for name, value in fields.items()
    }
    return msgspec.to_builtins(task) | nested
