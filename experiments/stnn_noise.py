"""Table S7 of the STNN supplement: forecasts from noisy rows, for the pendulum and for Lorenz.

    pip install -e ".[baselines]"
    python -m experiments.stnn_noise

Up to 11 minutes on two CPU cores; docs/stnn-experiments.md has the scores.
"""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal

import pandas as pd
import tyro
from matplotlib.figure import Figure

import stacjax
from experiments.stnn.benchmarks import TARGETS, Protocol, published
from experiments.stnn.output import show, write
from stacjax.cli import run_command
from stacjax.evaluation.style import styled


@dataclass(frozen=True)
class Experiment:
    """Add Gaussian noise to the known rows, and score against the rows without it."""

    tables: tuple[Literal["pendulum", "lorenz"], ...] = ("pendulum", "lorenz")
    """The systems to forecast."""
    noises: tuple[float, ...] = tuple(n / 20 for n in range(11))
    """Standard deviations of the noise."""
    baselines: tuple[str, ...] = ("ridge", "svr", "rbf", "rnn", "kae")
    """The baselines to run."""
    steps: int = stacjax.TableConfig.steps
    """Optimiser steps."""
    seed: int = 0
    """Seed of the training."""
    out: Path = Path("runs/stnn_noise")
    """The folder to write in."""
    protocol: Protocol = field(default_factory=Protocol)

    def run(self) -> None:
        stacjax.console.quiet = True
        rows, config = [], stacjax.TableConfig(steps=self.steps)
        for name, noise in product(self.tables, self.noises):
            horizon, targets = self.protocol.horizon(name), TARGETS[name]
            known = self.protocol.table(name, noise=noise)[:-horizon]
            baselines = {
                method: stacjax.baseline_forecast(known, method, horizon, targets, self.seed)  # type: ignore[arg-type]
                for method in self.baselines
            }
            fit = stacjax.fit_table(known, horizon, targets, seed=self.seed, config=config)
            ours = {method: fit.of(method) for method in ("stacjax", "network")}
            for method, forecast in (ours | baselines).items():
                means = stacjax.table_scores(forecast, self.protocol.table(name)).mean()
                rows.append({"table": name, "noise": noise, "method": method, **means})
            print(f"Forecast {name} with noise {noise:g}", flush=True)
        theirs = published("noise").melt(["noise", "score"], var_name="method")
        theirs = theirs.pivot(
            index=["noise", "method"], columns="score", values="value"
        ).reset_index()
        theirs = theirs.assign(table="pendulum", method="published " + theirs["method"])
        scores = pd.concat([pd.DataFrame(rows), theirs[theirs["table"].isin(self.tables)]])
        for name, each in scores.groupby("table", sort=False):
            show(f"nRMSE on {name}", each.pivot_table("nrmse", "method", "noise", sort=False))
        write(self.out, _figure(scores), scores=scores)


@styled
def _figure(scores: pd.DataFrame) -> Figure:
    tables = scores.groupby("table", sort=False)
    figure = Figure(figsize=(11, 3.4 * len(tables) + 0.8), layout="constrained")
    colours = {method: f"C{n}" for n, method in enumerate(scores["method"].unique())}
    colours["stnn"] = colours["stacjax"]
    for row, (name, each) in zip(
        figure.subplots(len(tables), 2, squeeze=False), tables, strict=True
    ):
        for axes, (score, label) in zip(row, [("pcc", "PCC"), ("nrmse", "nRMSE")], strict=True):
            for method, line in each.groupby("method", sort=False):
                ours = method.removeprefix("published ")
                style = {"color": colours.get(ours), "ls": "-" if ours == method else ":"}
                width = 2.4 if ours in ("stacjax", "stnn") else 1
                axes.plot(line["noise"], line[score], label=method, lw=width, **style)
            axes.set(title=f"{label} on {name}", xlabel="Standard deviation of the noise")
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=6, frameon=False)
    return figure


if __name__ == "__main__":
    run_command(tyro.cli(Experiment).run)
