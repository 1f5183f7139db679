"""The time that STAC takes to reach the best validation error of a Fourier neural operator.

    pip install -e ".[benchmark]"
    python -m experiments.time_to_accuracy                       # the simulated planet
    python -m experiments.time_to_accuracy --data air.zarr --every 1D

Both forecast the same anomalies, 5 frames to 10, and the test frames are never scored. About 6
minutes on two CPU cores; docs/performance.md has the method and the figures.
"""

import time
from importlib.util import find_spec

import jax
import numpy as np
import tyro

import stacjax
from stacjax.cli import run_command
from stacjax.fields.feeds import Stream
from stacjax.fields.predictor import Predictor
from stacjax.fields.preparing import prepare
from stacjax.fields.trainer import Trainer
from stacjax.runs.config import Task
from stacjax.training.batches import shuffled_batches
from stacjax.training.budget import Budget, validation_sample
from stacjax.training.loop import Snapshot, train

Curve = list[tuple[float, float]]
"""Seconds of training, and the validation RMSE then."""


def main(
    data: tuple[str, ...] = (),
    every: str | None = None,
    seconds: float = 90.0,
    rates: tuple[float, ...] = (0.001, 0.003, 0.01),
    steps: int = 1600,
    cache: bool = False,
) -> None:
    """Train STAC, then the FNO at each learning rate, and compare with the FNO's best run.

    Args:
        data: Files of one variable with no missing cells; by default the simulated planet.
        every: Average to this step first, such as 1D.
        seconds: Time for each run of the FNO.
        rates: The FNO's learning rates. Only its best run's time counts.
        steps: STAC's optimiser steps.
        cache: Let STAC use programs compiled in earlier runs.
    """
    if rates and not find_spec("neuralop"):
        raise stacjax.InputError('The FNO is not installed. Run: pip install -e ".[benchmark]"')
    jax.config.update("jax_enable_compilation_cache", cache)
    stacjax.console.quiet = True
    config = stacjax.Config(training=stacjax.TrainingConfig(checkpoint_seconds=0))
    task = Task(every=every)
    trainer = Trainer(prepare(data or stacjax.simulate_planet(), task, config), task, config)
    if trainer.feed is Stream:
        raise stacjax.InputError("The FNO needs the frames in memory. Raise STACJAX_MEMORY_GB.")
    ours = _stac_curve(trainer, steps)
    _show("STAC", ours)
    rivals = []
    for rate in rates:
        rivals.append(_fno_curve(trainer, rate, seconds))
        _show(f"FNO at rate {rate}", rivals[-1])
    if rivals:
        theirs, best = min((point for curve in rivals for point in curve), key=lambda p: p[1])
        reached = next((spent for spent, error in ours if error <= best), np.inf)
        print(f"RMSE {best:.4g}: FNO {theirs:.1f} s, STAC {reached:.1f} s ({reached / theirs:.0%})")


def _stac_curve(trainer: Trainer, steps: int) -> Curve:
    """The clock runs through the linear path's fit, all compiling and STAC's own validation."""
    began, saved = time.perf_counter(), []
    stepper, task = trainer.stepper, trainer.task
    batches = shuffled_batches(trainer.data.parts.train.windows, stepper.config.batch, task.seed)

    def save(snapshot: Snapshot) -> None:
        saved.append((time.perf_counter() - began, snapshot.best))

    windows, start = _validation(trainer), Snapshot.initial(stepper)
    validation = trainer.validation
    train(stepper, batches, validation, Budget(steps), start, save, lambda _: None)
    frames = windows[:, None] + np.arange(task.history + task.horizon)
    arrays = jax.device_get(trainer.arrays)
    known = trainer.data.anomalies[frames[:, : task.history]]
    curve = {}
    for spent, best in saved:
        if best.step not in curve:
            params = trainer.model_tree(best)["params"]
            forecast = Predictor(trainer.network, params, arrays.static)(
                known, arrays.clock[frames]
            )
            curve[best.step] = spent, _rmse(trainer, np.moveaxis(forecast, -1, 2))
    return list(curve.values())


def _fno_curve(trainer: Trainer, rate: float, seconds: float) -> Curve:
    from experiments.speed.fno import train_fno

    arrays, task = jax.device_get(trainer.arrays), trainer.task
    data = trainer.data.anomalies.images(), arrays.area, trainer.data.parts.train.windows
    checks = train_fno(*data, task.history, task.horizon, rate, seconds)
    return [(spent, _rmse(trainer, forecast(_validation(trainer)))) for spent, forecast in checks]


def _validation(trainer: Trainer) -> np.ndarray:
    return validation_sample(trainer.data.parts.validation.windows)


def _rmse(trainer: Trainer, forecast: np.ndarray) -> float:
    """Area-weighted over all leads, in the units of the first channel."""
    arrays, task = trainer.arrays, trainer.task
    frames = _validation(trainer)[:, None] + task.history + np.arange(task.horizon)
    truth = np.moveaxis(trainer.data.anomalies[frames], -1, 2)
    squares = np.mean((forecast - truth) ** 2, (0, 1, 2))
    return float(
        trainer.data.statistics.scaler.scale[0] * np.average(squares, weights=arrays.area) ** 0.5
    )


def _show(name: str, curve: Curve) -> None:
    records = [p for n, p in enumerate(curve) if all(p[1] < error for _, error in curve[:n])]
    print(f"{name}: " + ", ".join(f"{error:.4g} at {spent:.1f} s" for spent, error in records))


if __name__ == "__main__":
    run_command(lambda: tyro.cli(main))
