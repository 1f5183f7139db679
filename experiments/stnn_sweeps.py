"""Tables S8 and S9 of the STNN supplement: the error as L, M and D vary.

    python -m experiments.stnn_sweeps                    # the pendulum
    python -m experiments.stnn_sweeps --data DIR         # solar and traffic speed too
    python -m experiments.stnn_sweeps --data DIR --full

The coarse grid takes 7 minutes on two CPU cores, and the full one has over six times as many
points; docs/stnn-experiments.md has the scores.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import tyro
from matplotlib.figure import Figure

import stacjax
from experiments.stnn.benchmarks import TARGETS, Protocol, at_hand, published
from experiments.stnn.output import show, write
from stacjax.cli import run_command
from stacjax.evaluation.style import BLUE, GREY, ORANGE, styled

# Table S9 names no targets. These are the two whose figures it shares with Tables S1, S4 and S5.
PAIRS = {"pendulum": [0, 1], "solar": [11, 12], "speed": [12, 26]}


@dataclass(frozen=True)
class Experiment:
    """Forecast the last L - 1 of a table's first M rows, from its first D columns."""

    data: Path | None = None
    """A folder with TS.csv and solar.txt."""
    full: bool = False
    """Every published point, in place of two or three from each sweep."""
    sweeps: tuple[str, ...] = ()
    """Only these, such as S8.1 S9.7."""
    steps: int = stacjax.TableConfig.steps
    """Optimiser steps."""
    seed: int = 0
    """Seed of the training."""
    out: Path = Path("runs/stnn_sweeps")
    """The folder to write in."""

    def run(self) -> None:
        stacjax.console.quiet = True
        theirs = published("sweeps")
        theirs = theirs[theirs["sweep"].isin(self.sweeps or theirs["sweep"])]
        theirs = theirs[theirs["table"].isin(at_hand(tuple(theirs["table"].unique()), self.data))]
        points = theirs if self.full else pd.concat(_coarse(s) for _, s in theirs.groupby("sweep"))
        rows = []
        for (name, length, delay, width), same in points.groupby(["table", *"MLD"], sort=False):
            table = Protocol().table(name, self.data, length).iloc[:length, :width]
            config = stacjax.TableConfig(steps=self.steps)
            fit = stacjax.fit_table(table[: 1 - delay], delay - 1, seed=self.seed, config=config)
            for index, sweep in same["sweep"].items():
                targets = (TARGETS if sweep.startswith("S8") else PAIRS)[name]
                ours, ridge = (
                    stacjax.table_scores(fit.of(method)[targets], table).mean()
                    for method in ("stacjax", "ridge")
                )
                rows.append(pd.Series({**ours, "ridge_nrmse": ridge["nrmse"]}, name=index))
            print(f"Forecast {name} with M {length}, L {delay} and D {width}", flush=True)
        theirs = theirs.rename(columns={"pcc": "published_pcc", "nrmse": "published_nrmse"})
        scores = theirs.join(pd.DataFrame(rows))
        show("Means over the targets", scores.loc[points.index].set_index("sweep"))
        write(self.out, _figure(scores), scores=scores.loc[points.index])


def _coarse(sweep: pd.DataFrame) -> pd.DataFrame:
    """Three points across a sweep of L, and the ends of the others."""
    shares = [0.15, 0.5, 0.9] if sweep["varied"].iloc[0] == "L" else [0, 1]
    return sweep.iloc[np.round(np.multiply(shares, len(sweep) - 1)).astype(int)]


@styled
def _figure(scores: pd.DataFrame) -> Figure:
    sweeps = scores.groupby("sweep")
    down = -(-len(sweeps) // 3)
    figure = Figure(figsize=(12, 2.5 * down + 0.5), layout="constrained")
    for number, (sweep, points) in enumerate(sweeps, 1):
        axes, varied = figure.add_subplot(down, 3, number), points["varied"].iloc[0]
        ours = points.dropna(subset="ridge_nrmse")
        axes.plot(points[varied], points["published_nrmse"], ".:", color=GREY, label="Published")
        axes.plot(ours[varied], ours["nrmse"], "o-", color=BLUE, label="stacjax")
        axes.plot(ours[varied], ours["ridge_nrmse"], ".-", color=ORANGE, label="Ridge alone")
        fixed = ", ".join(f"{size} {points[size].iloc[0]}" for size in "MLD" if size != varied)
        axes.set_title(f"{sweep}: {points['table'].iloc[0]}, {fixed}", size=10)
        axes.set(xlabel=varied, ylabel="nRMSE", ylim=(0, None))
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    run_command(tyro.cli(Experiment).run)
