"""The training step that every model shares."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Int, Key, PyTree

from stacjax.layers.backend import largest_divisor
from stacjax.parallel.devices import PADDING, Devices, sum_over_devices
from stacjax.parallel.platform import platform
from stacjax.training.config import TrainingConfig
from stacjax.training.feed import Dispatch, Feed
from stacjax.training.optimiser import Flat, Optimiser, TrainState, learning_rates

Weights = dict[str, PyTree[Float[ArrayLike, "..."]]]
"""A tree of parameters for each network, such as a model and its discriminator."""
PerExample = Float[Array, " batch"]
Metrics = dict[str, Array]


class Objective(Protocol):
    """What training needs to know of a model. `data` is any tree of arrays, kept on the devices."""

    def loss(
        self,
        weights: Weights,
        data: PyTree,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """What to minimise and what to log, given a key per example and the share of steps done."""

    def cpu_batch(self, data: PyTree) -> int:
        """How many examples a CPU takes at once: enough for full products, few enough to cache."""

    def errors(
        self, weights: Weights, data: PyTree, examples: Int[Array, " batch"]
    ) -> Float[Array, "batch options"]:
        """The validation error under each way of using the weights, the default way first."""


def example_keys(
    seed: int, step: Int[ArrayLike, ""], examples: Int[ArrayLike, " batch"]
) -> Key[Array, " batch"]:
    """Keyed on the step and the example, so that no draw depends on the device count."""
    key = jax.random.fold_in(jax.random.key(seed), step)
    return jax.vmap(partial(jax.random.fold_in, key))(examples)


def _sum_of(function: Callable[[PyTree], PyTree], parts: PyTree) -> PyTree:
    """The sum of `function` over the leading axis of `parts`, one part at a time."""
    first = jax.tree.map(lambda leaf: leaf[0], parts)
    if len(jax.tree.leaves(parts)[0]) == 1:
        return function(first)
    function = jax.jit(function)  # So that it is traced once.
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, first))
    return jax.lax.scan(
        lambda total, part: (jax.tree.map(jnp.add, total, function(part)), None), zeros, parts
    )[0]


class Stepper:
    """Runs an objective's optimiser steps and its validation on the devices."""

    def __init__(
        self,
        objective: Objective,
        weights: Weights,
        data: PyTree,
        config: TrainingConfig,
        seed: int,
        devices: Devices,
        feed: Feed | None = None,
    ) -> None:
        """Every device gets all of `data`. `feed` brings the rest of what its examples need."""
        self.feed = feed or Feed()
        self.devices, self.config, self.seed = devices, config.settled(), seed
        self.objective, self._initial = objective, jax.device_get(weights)
        self.micro_batch = config.micro_batch or (
            None if platform().takes_whole_share else objective.cpu_batch(data)
        )
        self.data = devices.share(data)
        self._optimiser = Optimiser(self.config, self._initial)
        self._advance = devices.map(self._scan_steps, donate=True)
        self._errors = devices.map(self._scan_errors)

    def initial_state(self) -> TrainState:
        """The state before the first step, on the host."""
        return self._optimiser.initial_state()

    def unflatten(self, flat: Flat) -> Weights:
        """The vectors as named trees again, on the host or under a trace."""
        weights = {}
        for name, vector in flat.items():
            leaves, structure = jax.tree.flatten(self._initial[name])
            split: Any = np.split if isinstance(vector, np.ndarray) else jnp.split
            parts = split(vector, np.cumsum([leaf.size for leaf in leaves])[:-1])
            shaped = [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
            weights[name] = jax.tree.unflatten(structure, shaped)
        return weights

    def advance(
        self,
        state: TrainState,
        batches: Int[np.ndarray, "steps batch"] | Dispatch,
        total: int,
        until: int | None = None,
    ) -> tuple[TrainState, dict[str, Float[Array, "devices steps"]]]:
        """One step for each batch, but none past `until`, in a run of `total`.

        Uses `state` up, and does not wait.
        """
        limits = np.tile(np.array([total, until or total], np.int32), (self.devices.local, 1))
        dispatch = batches if isinstance(batches, Dispatch) else self.send(batches)
        return self._advance(self.data, state, *dispatch, limits)

    def send(self, batches: Int[np.ndarray, "steps batch"]) -> Dispatch:
        """Start these batches on their way to the devices. Any thread may call it."""
        return Dispatch(self.devices.shard(batches), self.feed.send(batches))

    def sum_errors(self, weights: Flat, dispatch: Dispatch) -> Float[Array, "devices options"]:
        """The validation errors, added up over the examples of all the devices. Does not wait."""
        return self._errors(self.data, weights, *dispatch)

    def gradients(
        self, data: PyTree, weights: Flat, examples: Array, step: Array, progress: Array
    ) -> tuple[Flat, Metrics]:
        """Inside a mapped function: the whole batch's mean gradient and metrics."""
        # Padding repeats a real example, so that its loss is finite, and has no share in the mean.
        shares = (examples != PADDING) / self.config.batch
        examples = jnp.where(examples == PADDING, examples.max().clip(0), examples)
        keys = example_keys(self.seed, step, examples)

        def loss(tree: Weights, micro_batch: tuple[Array, ...]) -> tuple[Array, Metrics]:
            examples, keys, shares = micro_batch
            losses, metrics = self.objective.loss(tree, data, examples, keys, progress)
            means = {name: jnp.sum(shares * values) for name, values in metrics.items()}
            return jnp.sum(shares * losses), means

        size = largest_divisor(len(examples), self.micro_batch or len(examples))
        micro_batches = jax.tree.map(lambda x: x.reshape(-1, size), (examples, keys, shares))
        gradient_of = partial(jax.grad(loss, has_aux=True), self.unflatten(weights))
        gradients, metrics = _sum_of(gradient_of, micro_batches)
        flat = {name: ravel_pytree(tree)[0] for name, tree in gradients.items()}
        return sum_over_devices((flat, metrics))

    def _scan_steps(
        self, data: PyTree, state: TrainState, batches: Array, sent: dict, limits: Array
    ) -> tuple[TrainState, Metrics]:
        """What `advance` runs on each device."""
        total, until = limits
        steps = state.step + jnp.arange(len(batches))
        # Inside the loop, XLA would take the schedule's cosine again for every weight.
        rates = learning_rates(self.config.learning_rate, steps, total)

        def step(state: TrainState, inputs: tuple) -> tuple[TrainState, Metrics]:
            index, examples, rate, progress = inputs
            fed = self.feed.receive(data, sent, index)
            gradients, metrics = self.gradients(fed, state.weights, examples, state.step, progress)
            updated = self._optimiser.update(state, gradients, rate)
            # A step past `until` is computed and dropped: a branch would wait for the host.
            return jax.tree.map(partial(jnp.where, state.step < until), updated, state), metrics

        return jax.lax.scan(step, state, (np.arange(len(batches)), batches, rates, steps / total))

    def _scan_errors(self, data: PyTree, flat: Flat, batches: Array, sent: dict) -> Array:
        """What `sum_errors` runs on each device."""
        weights = self.unflatten(flat)

        def errors_of(inputs: tuple) -> Array:
            index, examples = inputs
            return self.objective.errors(weights, self.feed.receive(data, sent, index), examples)

        errors = jax.lax.map(errors_of, (np.arange(len(batches)), batches.clip(0)))
        return sum_over_devices(jnp.sum(errors, (0, 1), where=(batches != PADDING)[..., None]))
