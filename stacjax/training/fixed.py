"""Training for a few seconds, where validation and checkpoints would cost more than they give."""

import numpy as np

from stacjax.training.batches import shuffled_batches
from stacjax.training.step import Stepper, Weights

_DISPATCH = 50


def train_briefly(stepper: Stepper, examples: int, steps: int) -> Weights:
    """The averaged weights after `steps` steps on the examples numbered from 0, on the host."""
    state = stepper.devices.replicate(stepper.initial_state())
    batches = shuffled_batches(np.arange(examples), stepper.config.batch, stepper.seed)
    for start in range(0, steps, _DISPATCH):
        dispatch = np.stack([batches[step] for step in range(start, start + _DISPATCH)])
        state, _ = stepper.advance(state, dispatch, steps)
    return stepper.unflatten(stepper.devices.first(state.average))
