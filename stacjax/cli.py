"""The command line. Each command imports the library itself, so that `--help` stays quick."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro
from tyro.conf import Positional

from stacjax.errors import StacjaxError
from stacjax.parallel.config import Cluster
from stacjax.runs.config import Config, Task
from stacjax.tables.config import Layout, TableConfig

_UNPREFIXED = tyro.conf.arg(name="")


@dataclass(frozen=True)
class Train:
    """Train on gridded data, then write scores, a forecast and a report."""

    data: Positional[tuple[str, ...]]
    """Files, folders or globs: NetCDF, Zarr, GRIB, HDF5, NumPy, video or images."""
    out: str
    """The run folder, or a gs:// URL. The same command resumes it."""
    task: Annotated[Task, _UNPREFIXED] = field(default_factory=Task)
    config: Annotated[Config, _UNPREFIXED] = field(default_factory=Config)
    profile: bool = False
    """Also write a JAX trace of a few training steps, in the run folder's profile/."""
    tensorboard: bool = False
    """Also log for TensorBoard, in the run folder's tensorboard/."""
    cluster: Cluster = field(default_factory=Cluster)

    def run(self) -> None:
        started = time.monotonic()
        from stacjax.fields.fitting import fit_task
        from stacjax.parallel.cluster import membership

        options = self.out, self.profile, self.tensorboard, started
        with membership(self.cluster):
            fit_task(self.data, self.task, self.config, *options)


@dataclass(frozen=True)
class Forecast:
    """Forecast from the last frames of the data."""

    folder: Annotated[Positional[str], tyro.conf.arg(metavar="RUN")]
    """A run folder."""
    data: Positional[tuple[str, ...]]
    """Files, folders or globs: NetCDF, Zarr, GRIB, HDF5, NumPy, video or images."""
    out: Path
    """The NetCDF file to write. It may replace an earlier forecast, but no other file."""
    horizon: int | None = None
    """Frames to forecast; by default as many as in training."""

    def run(self) -> None:
        from stacjax.data.files import write_netcdf
        from stacjax.data.read.sources import require_replaceable
        from stacjax.fields.forecaster import load
        from stacjax.terminal import console

        out = self.out.expanduser()
        require_replaceable(out)
        forecast = load(self.folder).forecast(self.data, self.horizon)
        write_netcdf(forecast, out)
        console.print(f"Wrote {forecast['lead_time'].size} frames to {self.out}")


@dataclass(frozen=True)
class Hindcast:
    """Forecast from many start times, and write them in WeatherBench 2's layout."""

    folder: Annotated[Positional[str], tyro.conf.arg(metavar="RUN")]
    """A run folder."""
    data: Positional[tuple[str, ...]]
    """Files, folders or globs."""
    out: Path
    """The .nc file or .zarr store to write. It may replace earlier forecasts, but nothing else."""
    horizon: int | None = None
    """Frames in each forecast; by default as many as in training."""
    start: str | None = None
    """The first start time, such as 2020-01."""
    end: str | None = None
    """The last start time."""
    stride: int = 1
    """Frames from one start to the next."""
    fitted: bool = False
    """Also forecast frames that the model was fitted on, which flatters it."""

    def run(self) -> None:
        from stacjax.fields.forecaster import load

        options = self.horizon, self.start, self.end, self.stride, self.fitted
        load(self.folder).hindcast(self.data, self.out, *options).close()


@dataclass(frozen=True)
class Evaluate:
    """Score a model beside the baselines, leaving out the frames that it was fitted on."""

    folder: Annotated[Positional[str], tyro.conf.arg(metavar="RUN")]
    """A run folder."""
    data: Positional[tuple[str, ...]] = ()
    """Data to score on. Without it, print the run's own test scores."""
    out: Path | None = None
    """A folder in which to write scores.csv and report.html for this data."""

    def run(self) -> None:
        from stacjax.fields.results import evaluate_run

        evaluate_run(self.folder, self.data, self.out and self.out.expanduser())


@dataclass(frozen=True)
class Series:
    """Forecast the columns of a table, and write the forecast and a plot."""

    table: Positional[Path]
    """CSV, TSV, space-separated text, Parquet or .npy, with one row for each time."""
    horizon: int
    """Rows to forecast."""
    out: Path
    """The .csv, .tsv or .parquet file to write; the plot is a .png beside it. They may replace an
    earlier forecast, but no other file."""
    targets: tuple[str, ...] = ()
    """Columns to forecast; by default every numeric one. All are read either way."""
    level: float | None = None
    """Add intervals that hold this percentage of the true values, such as 90."""
    seed: int = 0
    """Seed of the networks' training."""
    layout: Annotated[Layout, _UNPREFIXED] = field(default_factory=Layout)
    config: Annotated[TableConfig, _UNPREFIXED] = field(default_factory=TableConfig)
    cluster: Cluster = field(default_factory=Cluster)

    def run(self) -> None:
        from stacjax.parallel import hosts
        from stacjax.parallel.cluster import membership
        from stacjax.tables.fitting import fit_table
        from stacjax.tables.saving import require_free, save_forecast

        table, out = self.table.expanduser(), self.out.expanduser()
        options = self.targets or None, self.level, self.seed, self.config, self.layout
        with membership(self.cluster):
            with hosts.together():
                require_free(out, table)
            forecast = fit_table(table, self.horizon, *options)
            if hosts.is_primary():
                save_forecast(forecast, out)


@dataclass(frozen=True)
class Demo:
    """Train on a built-in simulated planet, offline, in under three minutes."""

    out: str = "runs/simulated_planet"
    """The run folder."""
    steps: int | None = None
    """Optimiser steps, in place of the default number."""
    profile: bool = False
    """Also write a JAX trace of a few training steps, in the run folder's profile/."""
    cluster: Cluster = field(default_factory=Cluster)

    def run(self) -> None:
        from stacjax.fields.demo import demo
        from stacjax.parallel.cluster import membership

        with membership(self.cluster):
            demo(self.out, self.steps, profile=self.profile)


def run_command(command: Callable[[], object]) -> None:
    """Run a command. An error that the user can act on becomes one message and a non-zero exit."""
    try:
        command()
    except (StacjaxError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. The same training command resumes its run.", file=sys.stderr)
        sys.exit(130)


def main(arguments: Sequence[str] | None = None) -> None:
    """The `stacjax` command."""
    run_command(
        lambda: tyro.cli(
            Train | Forecast | Hindcast | Evaluate | Series | Demo,  # type: ignore[call-overload]
            args=arguments,
            prog="stacjax",
            description="Forecast gridded fields with STAC, and tables with STNN.",
        ).run()
    )
