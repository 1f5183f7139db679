"""The steps of `fit` that come before any model: read, split and scale."""

from dataclasses import dataclass
from functools import partial

from stacjax.data.anomalies import Anomalies
from stacjax.data.read.reading import read_record
from stacjax.data.read.sources import Data
from stacjax.data.record import Record
from stacjax.data.splits import Parts, split_record
from stacjax.data.statistics import Statistics
from stacjax.fields.sizing import require_room
from stacjax.runs.config import Config, Task


@dataclass(frozen=True)
class Prepared:
    """The user's data, with its split and the statistics of its training frames."""

    record: Record
    parts: Parts
    statistics: Statistics

    @property
    def anomalies(self) -> Anomalies:
        return Anomalies(self.record, self.statistics.scaler)


def read(data: Data, task: Task, config: Config) -> Record:
    """The hosts share the reading. A grid too large to train on is refused before it starts."""
    check = partial(require_room, length=task.history + task.horizon, config=config.training)
    return read_record(data, task.variables, task.every, config.data, check=check, share=True)


def split(record: Record, task: Task, config: Config) -> Parts:
    return split_record(record, task.split, task.history, task.horizon, config.data.stride)


def scale(record: Record, parts: Parts, config: Config) -> Prepared:
    """Only the training frames inform the climatology and the scales."""
    return Prepared(record, parts, Statistics.fit(record, parts.train.frames, config.data))


def prepare(data: Data, task: Task, config: Config) -> Prepared:
    """All three steps."""
    record = read(data, task, config)
    return scale(record, split(record, task, config), config)
