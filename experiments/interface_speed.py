"""Every feature timed as users call it, on a small and a large generated file.

    python -m experiments.interface_speed

Each command runs twice in a new process: with an empty compilation cache, and again. About 5
minutes on two CPU cores; docs/performance.md has the figures.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import tyro
import xarray as xr

import stacjax
from experiments.speed.process import run_stacjax

# Frames, rows, columns, variables and optimiser steps.
SIZES = {"small": (400, 17, 31, 1, 1000), "large": (1000, 145, 288, 2, 100)}


def main(sizes: tuple[Literal["small", "large"], ...] = ("small", "large")) -> None:
    """Print the seconds that each call takes, the first time and the second.

    Args:
        sizes: The files to time.
    """
    stacjax.console.quiet = True
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            _time_features(size, Path(folder))


def _time_features(size: str, folder: Path) -> None:
    *shape, steps = SIZES[size]
    _drifting_noise(*shape).to_netcdf(data := folder / "data.nc")
    print(f"{size}: {shape[0]} frames of {shape[1]} x {shape[2]} x {shape[3]}, {steps} steps")

    def twice(label: str, call: Callable[[int], object]) -> None:
        times = [time.perf_counter()]
        for turn in range(2):
            call(turn)
            times.append(time.perf_counter())
        print("  {:<26}{:7.2f} s, then {:6.2f} s".format(label, *np.diff(times)), flush=True)

    command = partial(run_stacjax, cache=folder / "cache")
    run = folder / "run0"
    twice("stacjax --help", lambda _: command("--help"))
    twice(
        "stacjax train",
        lambda n: command("train", data, "--steps", steps, "--out", folder / f"run{n}"),
    )
    twice("stacjax forecast", lambda _: command("forecast", run, data, "--out", folder / "f.nc"))
    twice("stacjax evaluate", lambda _: command("evaluate", run, data))
    twice("stacjax evaluate --out", lambda _: command("evaluate", run, data, "--out", folder / "e"))
    twice("stacjax.load", lambda _: stacjax.load(run))
    model = stacjax.load(run)
    twice("model.read", lambda _: model.read(data))
    twice("model.forecast", lambda _: model.forecast(data))
    twice("model.evaluate", lambda _: model.evaluate(data))
    log = stacjax.load(folder / "run1").log[1:]
    bare = np.median([row["samples_per_s"] for row in log])
    # From the first validation after compiling to the last.
    samples = (log[-1]["step"] - log[0]["step"]) * model.manifest.config.training.batch
    whole = samples / (log[-1]["seconds"] - log[0]["seconds"])
    print(
        f"  {whole:.4g} samples/s with validation and checkpoints, {whole / bare:.0%} of the steps'"
    )


def _drifting_noise(frames: int, rows: int, cols: int, variables: int) -> xr.Dataset:
    rng = np.random.default_rng(0)
    values = rng.standard_normal((frames, variables, rows, cols), np.float32)
    for frame in range(1, frames):
        values[frame] += 0.9 * np.roll(values[frame - 1], 1, axis=-1)
    coordinates = {
        "time": pd.date_range("2000-01-01", periods=frames),
        "lat": np.linspace(-90, 90, rows),
        "lon": np.arange(cols) * 360 / cols,
    }
    fields = {f"field{n}": (tuple(coordinates), values[:, n]) for n in range(variables)}
    return xr.Dataset(fields, coordinates)


if __name__ == "__main__":
    tyro.cli(main)
