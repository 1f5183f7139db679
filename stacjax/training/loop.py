"""The training loop: dispatch steps, validate, keep the best weights, and save."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import grain
import jax
import numpy as np
from jaxtyping import Array

from stacjax.errors import DivergedError
from stacjax.parallel.devices import copy
from stacjax.training.budget import Budget, fitted_dispatch_length, validation_interval
from stacjax.training.feed import Dispatch, prefetched
from stacjax.training.progress import ProgressBar
from stacjax.training.step import Flat, Stepper, TrainState
from stacjax.training.validation import Validation

Row = dict[str, float]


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
    halted: Callable[[], bool] = bool,
) -> Snapshot:
    """Carry on from `snapshot`. However the loop ends, the last good state is saved.

    Item n of `batches` holds the examples of step n. Once `halted` is true on any host, all stop
    at the same step, within two dispatches.
    """
    if snapshot.finished(budget):
        save(snapshot)
        return snapshot
    interval = budget.interval or validation_interval(budget.steps, len(validation), stepper.config)
    budget = replace(budget, interval=interval)
    length = fitted_dispatch_length(stepper, budget)
    plan = list(_plan(snapshot.step, budget.steps, interval, length))

    def send(span: _Span) -> tuple[_Span, Dispatch]:
        return span, stepper.send(np.stack([batches[span.start + n] for n in range(length)]))

    with (
        ProgressBar(snapshot.step, budget.steps, stepper.config.batch) as bar,
        prefetched(grain.MapDataset.source(plan).map(send), stepper.feed) as dispatches,
        validation,
    ):
        run = _Run(stepper, validation, budget, snapshot, save, log, bar)
        if snapshot.step == 0:
            run.check_untrained()
        try:
            run.follow(dispatches, halted)
        finally:
            save(run.snapshot)
    return run.snapshot


class _Span(NamedTuple):
    """The steps of one dispatch."""

    start: int
    stop: int
    validates: bool


def _plan(step: int, steps: int, interval: int, length: int) -> Iterator[_Span]:
    while step < steps:
        check = min(step - step % interval + interval, steps)
        stop = min(step + length, check)
        yield _Span(step, stop, stop == check)
        step = stop


class _Queued(NamedTuple):
    """What the devices will have, once they have run a dispatch."""

    span: _Span
    metrics: dict[str, Array]
    state: TrainState | None
    """A copy, if it is to be validated or saved."""
    errors: Callable[[], np.ndarray] | None


@dataclass
class _Run:
    """The host's side of training. It stays one dispatch behind the devices, so they never idle."""

    stepper: Stepper
    validation: Validation
    budget: Budget
    snapshot: Snapshot
    save: Callable[[Snapshot], None]
    log: Callable[[Row], None]
    bar: ProgressBar
    _metrics: list[dict] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._opened = self._logged_at = self._saved_at = time.monotonic()
        self._state = self.stepper.devices.replicate(self.snapshot.state)

    def check_untrained(self) -> None:
        self._check(self.snapshot.state, self.validation.start(self._state.average)())
        self.save(self.snapshot)
        self._saved_at = time.monotonic()

    def follow(
        self, dispatches: Iterator[tuple[_Span, Dispatch]], halted: Callable[[], bool]
    ) -> None:
        """Queue each dispatch, and only then wait for the one before it."""
        before = None
        for span, dispatch in dispatches:
            halting = self.stepper.devices.poll(halted)
            queued = self._queue(span, dispatch)
            if before:
                self._collect(before)
                if self.snapshot.finished(self.budget):
                    jax.block_until_ready(self._state)
                    return
            before = queued
            if halting():
                break
        if before:
            self._collect(before._replace(state=self._state))

    def _queue(self, span: _Span, dispatch: Dispatch) -> _Queued:
        state, metrics = self.stepper.advance(self._state, dispatch, self.budget.steps, span.stop)
        self._state = state
        kept = copy(state) if span.validates or self._checkpoint_is_due() else None
        errors = self.validation.start(state.average) if span.validates else None
        return _Queued(span, metrics, kept, errors)

    def _collect(self, queued: _Queued) -> None:
        first, (start, stop, _) = self.stepper.devices.first, queued.span
        metrics = {name: each[: stop - start] for name, each in first(queued.metrics).items()}
        _require_finite(metrics, stop, self.snapshot.step)
        self._metrics.append(metrics)
        if queued.state and queued.errors:
            self._check(first(queued.state), queued.errors())
        elif queued.state:
            between = Snapshot(first(queued.state), self.snapshot.best)
            # Only a validation may end a run, or a resumed one would end sooner than it should.
            if _finite(between.state.weights) and not between.finished(self.budget):
                self.snapshot = between
        if queued.state and self._checkpoint_is_due():
            self.save(self.snapshot)
            self._saved_at = time.monotonic()
        self.bar.update(stop, f"loss {metrics['loss'].mean():.3f}")

    def _check(self, state: TrainState, errors: np.ndarray) -> None:
        """Log a validation, and keep its weights if they are the best so far."""
        step, best, validated = int(state.step), self.snapshot.best, len(self.validation) > 0
        _require_finite([errors, state.weights], step, self.snapshot.step)
        if errors.min() < best.error or not validated:
            best = Best(state.average, step, float(errors.min()), int(errors.argmin()))
        self.log(self._row(step) | ({"validation": float(errors.min())} if validated else {}))
        self.snapshot = Snapshot(state, best)

    def _row(self, step: int) -> Row:
        """The mean metrics and the speed since the row before."""
        now = time.monotonic()
        row: Row = {"step": step, "seconds": now - self._opened}
        if self._metrics:
            joined = jax.tree.map(lambda *parts: np.concatenate(parts), *self._metrics)
            samples = len(joined["loss"]) * self.stepper.config.batch
            row |= {name: float(values.mean()) for name, values in joined.items()}
            row["samples_per_s"] = samples / (now - self._logged_at)
        self._metrics, self._logged_at = [], now
        return row

    def _checkpoint_is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.stepper.config.checkpoint_seconds


def _finite(numbers: object) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(numbers))


def _require_finite(numbers: object, step: int, good_step: int) -> None:
    if not _finite(numbers):
        raise DivergedError(
            f"The loss became NaN or infinite by step {step}, so training stopped; the last good "
            f"state is that of step {good_step}. Lower --training.learning-rate, or look for wild "
            "values in the data, and train into a new folder."
        )
