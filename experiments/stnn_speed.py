"""The time and memory of `stacjax series`, for all the columns, as a table grows.

    python -m experiments.stnn_speed [--data DIR]

About 4 minutes on two CPU cores; docs/performance.md has the figures.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tyro

from experiments.speed.process import run_stacjax
from experiments.stnn.benchmarks import HORIZONS, Protocol, at_hand

SHAPES = ((100, 1250), (100, 2500), (100, 5000), (100, 10_000), (2000, 100))


def main(data: Path | None = None, shapes: tuple[tuple[int, int], ...] = SHAPES) -> None:
    """Run the command twice on each table: with an empty compilation cache, and again.

    Args:
        data: A folder with TS.csv and solar.txt.
        shapes: The rows and columns of further tables, of random walks.
    """
    for name in at_hand(("pendulum", "speed", "solar"), data):
        _time(name, Protocol().table(name, data)[: -HORIZONS[name]], HORIZONS[name])
    for shape in shapes:
        _time("walks", pd.DataFrame(np.random.default_rng(0).normal(size=shape).cumsum(0)), 19)


def _time(name: str, table: pd.DataFrame, horizon: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table.to_csv(folder / "table.csv", index=False)
        options = "--horizon", horizon, "--level", 90, "--out", folder / "forecast.csv"
        cold, warm = (
            run_stacjax("series", folder / "table.csv", *options, cache=folder) for _ in range(2)
        )
    print(
        f"{name}, {len(table)} x {table.shape[1]}, horizon {horizon}: {cold.seconds:.1f} s, "
        f"then {warm.seconds:.1f} s; {cold.gigabytes:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    tyro.cli(main)
