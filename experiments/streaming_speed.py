"""The time and peak memory of training and scoring, as a store grows past what is kept in memory.

    python -m experiments.streaming_speed

About 4 minutes on two CPU cores, and 7 GB of disk; docs/performance.md has the figures.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tyro
import xarray as xr

from experiments.speed.process import run_stacjax

_ROWS, _COLS, _FRAMES_A_WRITE = 121, 240, 250


def main(frames: tuple[int, ...] = (2500, 7500, 25_000), steps: int = 20) -> None:
    """Train on one Zarr store at several lengths, with 1% of it to score.

    Args:
        frames: The lengths, in six-hourly frames of 121 x 240.
        steps: Optimiser steps, the same at each length.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder, written = Path(scratch), 0
        for count in sorted(frames):
            while written < count:
                _append(folder / "data.zarr", written)
                written += _FRAMES_A_WRITE
            options = "--steps", steps, "--split", 0.989, 0.001, 0.01, "--out", folder / str(count)
            cost = run_stacjax("train", folder / "data.zarr", *options, cache=folder / f"{count}c")
            print(
                f"{written} frames, {written * _ROWS * _COLS * 4 / 1e9:.2f} GB: "
                f"{cost.seconds:.0f} s, at most {cost.gigabytes:.2f} GB of memory",
                flush=True,
            )


def _append(store: Path, first: int) -> None:
    values = np.random.default_rng(first).random((_FRAMES_A_WRITE, _ROWS, _COLS), np.float32)
    coords = {
        "time": pd.date_range("2000-01-01", periods=first + len(values), freq="6h")[first:],
        "lat": np.linspace(-90, 90, _ROWS),
        "lon": np.arange(_COLS) * 360 / _COLS,
    }
    options: dict = (
        {"append_dim": "time"} if first else {"encoding": {"air": {"chunks": (10, _ROWS, _COLS)}}}
    )
    xr.Dataset({"air": (tuple(coords), values)}, coords).to_zarr(
        store, consolidated=False, **options
    )


if __name__ == "__main__":
    tyro.cli(main)
