"""A training step with the rollout as a rolled scan, against the same step fully unrolled.

    python -m experiments.rollout_speed

The paper's ERA5 size (batch 6, 180 x 360) over ten segments, with the whole loss and the optimiser,
on random data. About 3 minutes on two CPU cores; docs/performance.md has the figures.
"""

import time
from dataclasses import replace

import jax
import numpy as np
import tyro
import xarray as xr

from stacjax.config import Task
from stacjax.presets import ERA5_PAPER
from stacjax.trainer import Trainer


def main(segments: int = 10, segment: int = 5, repeats: int = 7) -> None:
    """Time both forms in turn.

    Args:
        segments: Forecast segments in the rollout.
        segment: Frames in a segment, and in the history.
        repeats: Timed dispatches of each form.
    """
    task = Task(history=segment, horizon=segments * segment, split=(1, 0, 0))
    shape = (task.history + task.horizon + 8, 180, 360)
    noise = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    grid = {"lat": np.arange(180) - 89.5, "lon": np.arange(360) + 0.5}
    data = xr.DataArray(noise, grid, ("time", "lat", "lon"), name="noise")
    training = replace(ERA5_PAPER.training, steps_per_dispatch=2)
    batches = np.arange(2 * training.batch).reshape(2, -1) % 8

    steppers, states, timings = {}, {}, {"rolled": [], "unrolled": []}  # type: ignore[var-annotated]
    for name, unroll in (("rolled", 1), ("unrolled", segments + 1)):
        model = replace(ERA5_PAPER.model, segment=segment, unroll=unroll)
        config = replace(ERA5_PAPER, model=model, training=training)
        steppers[name] = stepper = Trainer(data, task, config).stepper
        states[name] = stepper.devices.replicate(stepper.initial_state())
    for _ in range(repeats + 1):
        for name, stepper in steppers.items():
            start = time.perf_counter()
            states[name], _ = jax.block_until_ready(stepper.advance(states[name], batches, 1000))
            timings[name].append(time.perf_counter() - start)

    medians = {name: np.median(seconds[1:]) for name, seconds in timings.items()}
    for name, (first, *rest) in timings.items():
        low, middle, high = 1000 * np.quantile(rest, [0, 0.5, 1]) / len(batches)
        print(
            f"{name:<9}{middle:.0f} ms a step ({low:.0f} to {high:.0f}), "
            f"after {first - medians[name]:.0f} s of compiling"
        )
    print(
        f"rolled / unrolled = {medians['rolled'] / medians['unrolled']:.2f}, JAX {jax.__version__}"
    )


if __name__ == "__main__":
    tyro.cli(main)
