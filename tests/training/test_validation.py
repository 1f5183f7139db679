import numpy as np
import pytest

from stacjax import TrainingConfig
from stacjax.parallel.devices import Devices
from stacjax.training.feed import Feed
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation


class Numbers:
    def cpu_batch(self, data):
        return 1

    def errors(self, weights, data, examples):
        return data[examples, None]


@pytest.mark.parametrize(("each", "most"), [(64, None), (2, None), (2, 3), (64, 9)])
def test_every_example_counts_once_each_time_however_they_are_batched(each, most):
    data, examples, feed = np.arange(30, dtype="f") ** 2 + 7, np.arange(3, 26), Feed()
    feed.most_examples = most
    weights = {"model": {"unused": np.zeros(1, "f")}}
    stepper = Stepper(Numbers(), weights, data, TrainingConfig(), 0, Devices(3), feed)
    weights = stepper.devices.replicate(stepper.initial_state().average)
    with Validation(stepper, examples, each) as validation:
        results = [validation.start(weights) for _ in range(2)]
    results.append(validation.start(weights))
    assert [result().item() for result in results] == pytest.approx(3 * [data[examples].mean()])
