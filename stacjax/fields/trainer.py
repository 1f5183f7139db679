"""STAC's training step for some prepared data, on the devices at hand."""

import math
from dataclasses import replace
from functools import cached_property

import jax
import numpy as np
from jaxtyping import PyTree

from stacjax.data.fingerprints import Fingerprints
from stacjax.fields.feeds import choose_feed
from stacjax.fields.predictor import build_network
from stacjax.fields.preparing import Prepared
from stacjax.fields.sizing import WindowCost, settle
from stacjax.fields.training_arrays import Stencil, fit_baseline, fit_linear_path, training_data
from stacjax.parallel.devices import Devices
from stacjax.runs.config import Config, Task
from stacjax.stac.objective import TRUSTS, StacObjective
from stacjax.stac.training_data import TrainingData
from stacjax.training.budget import validation_sample
from stacjax.training.feed import Feed
from stacjax.training.loop import Best
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation


class Trainer:
    """Whatever has to compile waits until it is first used, so that the summary comes at once.

    Attributes:
        config: The settings, with the batch and the learning rate chosen.
        feed: The class that brings each step its windows; None if each device holds all frames.
    """

    def __init__(
        self, data: Prepared, task: Task, config: Config, devices: Devices | None = None
    ) -> None:
        self.data, self.task = data, task
        self.devices = devices or Devices.for_training(config.training.settled().batch)
        self.network = build_network(task, config, data.record.schema)
        self.objective = StacObjective(
            self.network, config.loss, task.history, data.record.complete
        )
        self.patch, self.segment = self.network.layout(task.history, *data.record.schema.grid.shape)
        self.feed = choose_feed(data.record, self.devices)
        self._length = task.history + task.horizon
        self._cost = WindowCost.of(self.network, task.history, data.record.frames.shape[1:])
        windows = len(data.parts.train.windows)
        training = settle(config.training, self._cost, windows, len(self.devices))
        self.config = replace(config, training=training)

    @cached_property
    def baseline(self) -> Stencil:
        return fit_baseline(self.data, self.task)

    @cached_property
    def arrays(self) -> TrainingData:
        linear = fit_linear_path(self.data, self.task, self.network, self.baseline)
        # With a feed, one window stands in for all the frames.
        images = self.data.anomalies.images(np.arange(self._length) if self.feed else None)
        return training_data(self.data, images, linear, self.config.loss, self.segment)

    @cached_property
    def stepper(self) -> Stepper:
        seed, training = self.task.seed, self.config.training
        # This runs once, so optimising it would cost more than it saves.
        init = jax.jit(self.objective.init, compiler_options={"xla_backend_optimization_level": 0})
        weights = init(jax.random.key(seed), self.arrays)
        feed = self.feed(self.data.anomalies, self._length, self.devices) if self.feed else Feed()
        return Stepper(self.objective, weights, self.arrays, training, seed, self.devices, feed)

    @cached_property
    def validation(self) -> Validation:
        """With no gradient to keep, an accelerator can take twice the windows that it trains on."""
        share = math.ceil(self.stepper.config.batch / len(self.devices))
        at_once = self.stepper.micro_batch or 2 * max(self._cost.at_once, share)
        windows = validation_sample(self.data.parts.validation.windows)
        return Validation(self.stepper, windows, at_once)

    def model_tree(self, best: Best) -> PyTree:
        """Every array that a `Forecaster` needs, as a checkpoint holds them."""
        linear = self.arrays.linear | {"trust": np.array(TRUSTS[best.option], np.float32)}
        return {
            "params": self.stepper.unflatten(best.weights)["model"] | {"linear": linear},
            "statistics": self.data.statistics.to_tree(),
            "stencil": self.baseline,
            "seen": self._fingerprints._asdict(),
        }

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints.of(self.data.record, self.data.parts, self.data.statistics)
