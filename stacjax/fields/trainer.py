"""From data and settings to a training step that is ready to run."""

import math
from dataclasses import replace
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float, PyTree

from stacjax.data.fingerprints import Fingerprints
from stacjax.data.read.reading import read_record
from stacjax.data.read.sources import Data
from stacjax.data.scaling import Scaler
from stacjax.data.splits import split_record
from stacjax.data.statistics import Statistics
from stacjax.evaluation.linear import fit_stencil
from stacjax.fields.feeds import Anomalies, Stream, Strips
from stacjax.fields.forecaster import build_network
from stacjax.fields.sizing import WindowCost, require_room, settle
from stacjax.layers.backend import on_accelerator
from stacjax.parallel import hosts
from stacjax.parallel.devices import Devices
from stacjax.runs.config import Config, Task
from stacjax.stac.linear_path import calibrate
from stacjax.stac.objective import TRUSTS, StacObjective
from stacjax.stac.training_data import TrainingData
from stacjax.training.budget import validation_sample
from stacjax.training.feed import Feed
from stacjax.training.loop import Best
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation

Stencil = Float[np.ndarray, "2 size size inputs outputs"]

_CALIBRATION_VALUES = 2**22


class Trainer:
    """Reads, splits and scales at once; anything that compiles waits until it is first used.

    Its `config` has the batch and the learning rate settled.
    """

    def __init__(
        self, data: Data, task: Task, config: Config, devices: Devices | None = None
    ) -> None:
        self.task, self.config = task, config
        self.devices = devices or Devices.for_training(config.training.settled().batch)
        self.record = read_record(
            data, task.variables, task.every, config.data, check=self._require_room, share=True
        )
        self.parts = split_record(
            self.record, task.split, task.history, task.horizon, config.data.stride
        )
        self.statistics = Statistics.fit(self.record, self.parts.train.frames, config.data)
        self.network = build_network(task, config, self.record.schema)
        self.anomalies = Anomalies(self.record, self.statistics.scaler)
        self._cost = WindowCost.of(self.network, task.history, self.anomalies.shape[1:])
        windows = len(self.parts.train.windows)
        training = settle(config.training, self._cost, windows, len(self.devices))
        self.config = replace(config, training=training)

    @cached_property
    def objective(self) -> StacObjective:
        return StacObjective(
            self.network, self.config.loss, self.task.history, self.record.complete
        )

    @cached_property
    def resident(self) -> bool:
        """Whether all the frames stay on the devices. Every host must run the same program."""
        return all(hosts.gather(self.anomalies.fit_on(self.devices)))

    @cached_property
    def stepper(self) -> Stepper:
        seed = self.task.seed
        # This runs once, so optimising it would cost more than it saves.
        init = jax.jit(self.objective.init, compiler_options={"xla_backend_optimization_level": 0})
        weights = init(jax.random.key(seed), self.corpus)
        feed = self._feed(self.anomalies, self._length, self.devices) if self._feed else Feed()
        training = self.config.training
        return Stepper(self.objective, weights, self.corpus, training, seed, self.devices, feed)

    @cached_property
    def validation(self) -> Validation:
        """With no gradient to keep, an accelerator can take twice the windows that it trains on."""
        training = self.stepper.config
        each = self.stepper.micro_batch or 2 * max(
            self._cost.at_once, math.ceil(training.batch / len(self.devices))
        )
        return Validation(self.stepper, validation_sample(self.parts.validation.windows), each)

    @cached_property
    def baseline(self) -> Stencil:
        """The linear baseline's stencil, which no setting weakens."""
        return self._fit_stencil(self.statistics.normal, self.record.schema.grid.is_global)

    @cached_property
    def corpus(self) -> TrainingData:
        statistics, scaler, loss = self.statistics, self.statistics.scaler, self.config.loss
        area, outputs = self.record.schema.grid.area(), slice(len(self.record.schema.outputs()))
        linear = self._linear_path()
        spread = linear["spread"][:, outputs]
        climatology = scaler.coefficients.copy()
        climatology[0] -= statistics.low
        # The unlabelled segment may run past the record's end, where the clock holds still.
        clock = np.pad(scaler.clock(self.record.phases), ((0, self.layout[1]), (0, 0)), "edge")
        arrays: dict[str, PyTree] = {
            "anomalies": self.anomalies.images(np.arange(self._length))
            if self._feed
            else self.anomalies.whole(),
            "clock": clock,
            "static": statistics.static,
            "area": area if loss.area_weights else np.ones_like(area),
            "emphasis": spread**-2 if loss.balance_leads else np.ones_like(spread),
            "climatology": np.moveaxis(
                np.nan_to_num(climatology / statistics.span)[..., outputs], -1, 1
            ),
            "scale": (scaler.scale / statistics.span)[outputs],
            "linear": linear,
        }
        return TrainingData(**jax.tree.map(lambda array: np.asarray(array, np.float32), arrays))

    @property
    def layout(self) -> tuple[int, int]:
        """The patch size and the segment length."""
        return self.network.layout(self.task.history, *self.record.schema.grid.shape)

    def model_tree(self, best: Best) -> PyTree:
        """Every array that a `Forecaster` needs."""
        linear = self.corpus.linear | {"trust": np.array(TRUSTS[best.option], np.float32)}
        params = self.stepper.unflatten(best.weights)["model"] | {"linear": linear}
        return {
            "params": params,
            "statistics": self.statistics.to_tree(),
            "stencil": self.baseline,
            "seen": self._seen._asdict(),
        }

    @cached_property
    def _seen(self) -> Fingerprints:
        return Fingerprints.of(self.record, self.parts, self.statistics)

    @property
    def _feed(self) -> type[Stream | Strips] | None:
        """What brings each step its windows, unless the corpus holds all the frames."""
        if not self.resident:
            return Stream
        return Strips if on_accelerator() and len(self.devices) > 1 else None

    @property
    def _length(self) -> int:
        return self.task.history + self.task.horizon

    def _require_room(self, values: int) -> None:
        training = self.config.training
        each = math.ceil((training.batch or 1) / len(self.devices))
        examples = min(each, training.micro_batch or (each if on_accelerator() else 1))
        require_room(
            values, self._length, examples * (1 if on_accelerator() else self.devices.local)
        )

    def _fit_stencil(self, scaler: Scaler, wrap: bool) -> Stencil:
        record, task = self.record, self.task
        anomalies = Anomalies(record, scaler)
        windows, area = self.parts.train.windows, record.schema.grid.area()
        return fit_stencil(anomalies, windows, task.history, task.horizon, area, wrap)

    def _linear_path(self) -> dict:
        scaler, wrap = self.statistics.scaler, self.network.wrap
        stencil = None
        if self.config.model.linear_path:
            same = scaler is self.statistics.normal and wrap == self.record.schema.grid.is_global
            stencil = self.baseline if same else self._fit_stencil(scaler, wrap)
        count = max(4, _CALIBRATION_VALUES // (self._length * self.record.frames[0].size))
        sample = np.random.default_rng(0).permutation(self.parts.train.windows)[:count]
        windows = self.anomalies[sample[:, None] + np.arange(self._length)]
        return calibrate(windows, stencil, self.task.history, self.layout[1], wrap)
