"""Validation: a few large batches over all the devices, whose sums alone reach the host."""

import math
from collections.abc import Callable
from itertools import islice

import grain
import numpy as np
from jaxtyping import Float, Int

from stacjax.parallel.devices import PADDING, wait_for
from stacjax.training.feed import prefetched
from stacjax.training.optimiser import Flat
from stacjax.training.step import Stepper

_IN_FLIGHT = 2


class Validation:
    """Scores the same examples again and again. Within a `with`, they are sent ahead of time."""

    def __init__(self, stepper: Stepper, examples: Int[np.ndarray, " examples"], each: int) -> None:
        """A device takes at most `each` examples at once."""
        self._stepper, self._count = stepper, len(examples)
        dispatches = _evenly(examples, each, len(stepper.devices), stepper.feed.most_examples)
        self._dispatches = grain.MapDataset.source(list(dispatches)).map(stepper.send)
        self._ahead: grain.DatasetIterator | None = None

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> "Validation":
        if self._count:
            self._ahead = prefetched(self._dispatches.repeat(), self._stepper.feed)
        return self

    def __exit__(self, *_: object) -> None:
        if self._ahead is not None:
            self._ahead.close()
        self._ahead = None

    def start(self, weights: Flat) -> Callable[[], Float[np.ndarray, " options"]]:
        """Queue the work on the devices. Calling the result waits for the mean errors."""
        if not self._count:
            return lambda: np.zeros(1)
        if self._ahead is None:
            with self:
                return self.start(weights)
        sums = []
        for dispatch in islice(self._ahead, len(self._dispatches)):
            sums.append(self._stepper.sum_errors(weights, dispatch))
            # What was sent for a queued call takes device memory until the call has run.
            wait_for(sums[-_IN_FLIGHT - 1 : -_IN_FLIGHT])
        return lambda: np.sum(self._stepper.devices.first(sums), 0, float) / self._count


def _evenly(
    examples: Int[np.ndarray, " examples"], each: int, devices: int, most: int | None
) -> Int[np.ndarray, "calls batches batch"]:
    """As few calls of `most` examples and batches of `each` a device as hold them, padded."""
    if not len(examples):
        return np.zeros((0, 0, 0), int)
    calls = math.ceil(len(examples) / (most or len(examples)))
    batches = math.ceil(len(examples) / (calls * each * devices))
    batch = math.ceil(len(examples) / (calls * batches * devices)) * devices
    spare = calls * batches * batch - len(examples)
    return np.pad(examples, (0, spare), constant_values=PADDING).reshape(calls, batches, batch)
