"""How many steps to train for, and how often to validate."""

import math
import time
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from stacjax.layers.backend import largest_divisor
from stacjax.parallel import hosts
from stacjax.parallel.devices import wait_for
from stacjax.parallel.platform import platform
from stacjax.training.config import TrainingConfig
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation

_MOST_VALIDATION_EXAMPLES = 256
_TIMING_SECONDS = 2.5


@dataclass(frozen=True)
class Budget:
    """A run's step count. With `stop_early` it ends sooner if validation stalls."""

    steps: int
    stop_early: bool = False
    interval: int | None = None
    """Steps between validations, once settled, so that other hardware keeps the same weights."""

    def is_spent(self, step: int, best_step: int) -> bool:
        """Out of steps, or with no gain on validation for a quarter of them."""
        stalled = step - best_step >= max(self.steps / 4, 100)
        return step >= self.steps or (self.stop_early and stalled)


def default_budget(examples: int, config: TrainingConfig) -> Budget:
    """The set number of epochs; or 40 for little data, and fewer as the data grows."""
    epoch = examples / config.settled().batch
    if config.epochs:
        return Budget(math.ceil(config.epochs * epoch))
    return Budget(math.ceil(min(40 * epoch, 200 * math.sqrt(epoch))), stop_early=True)


def dispatch_length(config: TrainingConfig, steps: int | None = None) -> int:
    """The most optimiser steps in one call to the devices."""
    length = config.steps_per_dispatch or platform().steps_per_dispatch
    return min(length, steps or length)


def fitted_dispatch_length(stepper: Stepper, budget: Budget | None = None) -> int:
    """The steps in a call that suit the feed, and that waste the least of this budget's run.

    Only one length is compiled, so a call that reaches a validation or the run's end early still
    computes all its steps. A call itself is taken to cost as much as one.
    """
    config, most = stepper.config, stepper.feed.most_examples
    longest = dispatch_length(config, budget.steps if budget else None)
    if config.steps_per_dispatch:
        return longest
    longest = largest_divisor(longest, most // config.batch) if most else longest
    if budget is None:
        return longest
    interval = budget.interval or budget.steps
    whole, rest = divmod(budget.steps, interval)

    def cost(length: int) -> int:
        return (whole * math.ceil(interval / length) + math.ceil(rest / length)) * (length + 1)

    return min(range(longest, 0, -1), key=cost)


def validation_sample(examples: Int[np.ndarray, " examples"]) -> Int[np.ndarray, " sample"]:
    """All the examples, or a fixed random sample of many."""
    return np.sort(np.random.default_rng(0).permutation(examples)[:_MOST_VALIDATION_EXAMPLES])


def validation_interval(steps: int, examples: int, config: TrainingConfig) -> int:
    """Whole dispatches between validations: about 40 in a run, unless they would cost too much.

    Scoring an example costs about a quarter of training on it, so validation takes about 10%
    at most. Checks under 100 steps apart mostly pick out noise that suits the validation set.
    """
    length = dispatch_length(config, steps)
    wanted = max(steps / 40, min(max(2.5 * examples / config.settled().batch, 100), steps / 4))
    return length * math.ceil(wanted / length)


def timed_budget(
    stepper: Stepper,
    training: Int[np.ndarray, " training"],
    validation: Validation,
    deadline: float,
    scored_afterwards: float,
) -> Budget:
    """Time some steps on a throwaway state, and pick the count that ends at `deadline`.

    The deadline is on process 0's `time.monotonic`. Time is kept back for work afterwards that
    equals validating `scored_afterwards` examples.
    """

    def time_left() -> float:
        return hosts.broadcast(deadline - time.monotonic())

    config, length = stepper.config, fitted_dispatch_length(stepper)
    batches = stepper.send(np.resize(training, (length, config.batch)))
    state = stepper.devices.replicate(stepper.initial_state())
    timings: list[float] = []
    # The first call compiles, and the first of the rest is still warming up.
    while len(timings) < 2 or sum(timings[1:]) < min(_TIMING_SECONDS, time_left() / 8):
        before = time_left()
        state, _ = wait_for(stepper.advance(state, batches, 2**30))
        timings.append(before - time_left())
    step_seconds, check_seconds = float(np.median(timings[1:])) / length, 0.0
    for _ in range(2 if len(validation) else 0):
        before = time_left()
        validation.start(state.average)()
        check_seconds = before - time_left()
    left = time_left() - check_seconds * scored_afterwards / max(len(validation), 1)
    steps = max(length, int(left / step_seconds))
    for _ in range(3):
        checks = 1 + steps / validation_interval(steps, len(validation), config)
        steps = max(length, int((left - checks * check_seconds) / step_seconds))
    return Budget(steps - steps % length)
