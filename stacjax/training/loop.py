"""The training loop: dispatch steps, validate, keep the best weights, and save.

A dispatch is one call to the devices, which takes several optimiser steps. The host queues each
dispatch before it reads the results of the one before, so the devices never wait for it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import grain
import jax
import numpy as np
from jaxtyping import PyTree

from stacjax.errors import DivergedError
from stacjax.parallel.devices import copy, wait_for
from stacjax.training.budget import Budget, fitted_dispatch_length, validation_interval
from stacjax.training.feed import Dispatch, prefetched
from stacjax.training.optimiser import Flat, TrainState
from stacjax.training.progress import MeanMetrics, ProgressBar, Row
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation


class Best(NamedTuple):
    """The lowest validation error so far; without validation, the newest weights."""

    weights: Flat
    step: int
    error: float
    option: int
    """Which of the objective's ways of using the weights gave it."""


class Snapshot(NamedTuple):
    """All that a run needs in order to carry on, on the host.

    The schedules, the random draws and the place in the data all follow from the step.
    """

    state: TrainState
    best: Best

    @classmethod
    def initial(cls, stepper: Stepper) -> "Snapshot":
        state = jax.device_get(stepper.initial_state())
        return cls(state, Best(state.average, 0, np.inf, 0))

    @property
    def step(self) -> int:
        return int(self.state.step)

    def finished(self, budget: Budget) -> bool:
        return budget.is_spent(self.step, self.best.step)


def train(
    stepper: Stepper,
    batches: grain.MapDataset,
    validation: Validation,
    budget: Budget,
    snapshot: Snapshot,
    save: Callable[[Snapshot], None],
    log: Callable[[Row], None],
    halted: Callable[[], bool] = lambda: False,
) -> Snapshot:
    """Carry on from `snapshot`. However the loop ends, the last good state is saved.

    Item n of `batches` holds the examples of step n. Once `halted` is true on any host, all stop
    at the same step, within two dispatches.
    """
    if snapshot.finished(budget):
        save(snapshot)
        return snapshot
    interval = budget.interval or validation_interval(budget.steps, len(validation), stepper.config)
    length = fitted_dispatch_length(stepper, replace(budget, interval=interval))
    spans = list(_spans(snapshot.step, budget.steps, interval, length))

    def send(span: _Span) -> tuple[_Span, Dispatch]:
        return span, stepper.send(np.stack([batches[span.start + n] for n in range(length)]))

    sent = grain.MapDataset.source(spans).map(send)
    with (
        ProgressBar(snapshot.step, budget.steps, stepper.config.batch) as bar,
        closing(prefetched(sent, stepper.feed)) as dispatches,
        validation,
    ):
        loop = _Loop(stepper, validation, budget, snapshot, save, log, bar)
        if snapshot.step == 0:
            loop.validate_untrained()
        try:
            loop.run(dispatches, halted)
        finally:
            save(loop.snapshot)
    return loop.snapshot


class _Span(NamedTuple):
    """The steps of one dispatch."""

    start: int
    stop: int
    validates: bool


def _spans(step: int, steps: int, interval: int, length: int) -> Iterator[_Span]:
    """From `step` to `steps`, `length` at a time, but stopping at each validation."""
    while step < steps:
        next_validation = min(step - step % interval + interval, steps)
        stop = min(step + length, next_validation)
        yield _Span(step, stop, validates=stop == next_validation)
        step = stop


class _Results(NamedTuple):
    """What the devices will have, once they have run a dispatch."""

    span: _Span
    metrics: PyTree
    state: TrainState | None
    """A copy, if it is to be validated or saved. The next dispatch uses the original up."""
    errors: Callable[[], np.ndarray] | None


@dataclass
class _Loop:
    """`snapshot` is the last state that the host has seen to be good."""

    stepper: Stepper
    validation: Validation
    budget: Budget
    snapshot: Snapshot
    save: Callable[[Snapshot], None]
    log: Callable[[Row], None]
    bar: ProgressBar

    def __post_init__(self) -> None:
        self._metrics = MeanMetrics(self.stepper.config.batch)
        self._saved_at = time.monotonic()
        self._state = self.stepper.devices.replicate(self.snapshot.state)

    def validate_untrained(self) -> None:
        self._keep_best(self.snapshot.state, self.validation.start(self._state.average)())
        self._checkpoint()

    def run(self, dispatches: Iterator[tuple[_Span, Dispatch]], halted: Callable[[], bool]) -> None:
        queued = self._queue(dispatches, halted)
        unread = next(queued)
        for following in queued:
            self._read(unread)
            if self.snapshot.finished(self.budget):
                wait_for(self._state)
                return
            unread = following
        self._read(unread._replace(state=self._state))

    def _queue(
        self, dispatches: Iterator[tuple[_Span, Dispatch]], halted: Callable[[], bool]
    ) -> Iterator[_Results]:
        """Start each dispatch as it is asked for, and wait for none."""
        for span, dispatch in dispatches:
            any_halted = self.stepper.devices.poll(halted)
            state, metrics = self.stepper.advance(
                self._state, dispatch, self.budget.steps, span.stop
            )
            self._state = state
            kept = copy(state) if span.validates or self._checkpoint_is_due() else None
            errors = self.validation.start(state.average) if span.validates else None
            yield _Results(span, metrics, kept, errors)
            if any_halted():
                return

    def _read(self, results: _Results) -> None:
        to_host, (start, stop, _) = self.stepper.devices.first, results.span
        metrics = {name: each[: stop - start] for name, each in to_host(results.metrics).items()}
        self._require_finite(metrics, stop)
        self._metrics.add(metrics)
        if results.state:
            if results.errors:
                self._keep_best(to_host(results.state), results.errors())
            else:
                self._keep_unvalidated(to_host(results.state))
            if self._checkpoint_is_due():
                self._checkpoint()
        self.bar.update(stop, f"loss {metrics['loss'].mean():.3f}")

    def _keep_best(self, state: TrainState, errors: np.ndarray) -> None:
        """Log a validation, and keep its weights if they are the best so far."""
        step, best, validated = int(state.step), self.snapshot.best, len(self.validation) > 0
        self._require_finite([errors, state.weights], step)
        if errors.min() < best.error or not validated:
            best = Best(state.average, step, float(errors.min()), int(errors.argmin()))
        row = self._metrics.row(step)
        self.log(row | {"validation": float(errors.min())} if validated else row)
        self.snapshot = Snapshot(state, best)

    def _keep_unvalidated(self, state: TrainState) -> None:
        """Only a validation may end a run, or a resumed one would end sooner than it should."""
        snapshot = Snapshot(state, self.snapshot.best)
        if _finite(state.weights) and not snapshot.finished(self.budget):
            self.snapshot = snapshot

    def _checkpoint_is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.stepper.config.checkpoint_seconds

    def _checkpoint(self) -> None:
        self.save(self.snapshot)
        self._saved_at = time.monotonic()

    def _require_finite(self, numbers: object, step: int) -> None:
        if not _finite(numbers):
            raise DivergedError(
                f"The loss became NaN or infinite by step {step}, so training stopped; the last "
                f"good state is that of step {self.snapshot.step}. Lower --training.learning-rate, "
                "or look for wild values in the data, and train into a new folder."
            )


def _finite(numbers: object) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(numbers))
