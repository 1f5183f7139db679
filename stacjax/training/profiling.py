"""A JAX trace of the training step."""

from contextlib import nullcontext
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Int

from stacjax.parallel.devices import wait_for
from stacjax.training.budget import Budget, fitted_dispatch_length
from stacjax.training.step import Stepper


def trace_steps(
    stepper: Stepper, examples: Int[np.ndarray, " examples"], budget: Budget, folder: Path | None
) -> None:
    """Trace one dispatch of a run, once compiled. It trains a throwaway state.

    A host with no folder only takes part in the steps.
    """
    steps, length = budget.steps, fitted_dispatch_length(stepper, budget)
    batches = np.resize(examples, (length, stepper.config.batch))
    state = stepper.devices.replicate(stepper.initial_state())
    state, _ = wait_for(stepper.advance(state, batches, steps))
    with jax.profiler.trace(folder, create_perfetto_trace=True) if folder else nullcontext():
        wait_for(stepper.advance(state, batches, steps))
