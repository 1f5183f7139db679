"""Tables S1 to S6 of the STNN supplement: six tables, every baseline, and the published figures.

    pip install -e ".[baselines]"
    python -m experiments.stnn_tables                 # the two generated tables
    python -m experiments.stnn_tables --data DIR      # all six

All six take about 10 minutes on two CPU cores; docs/stnn-experiments.md has the scores.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import tyro
from matplotlib.figure import Figure

import stacjax
from experiments.stnn.benchmarks import FILES, TARGETS, Protocol, at_hand, published
from experiments.stnn.output import show, write
from stacjax.cli import run_command
from stacjax.evaluation.style import BLUE, GREY, ORANGE, styled

LEVEL, FLOOR = 90, 0.05


@dataclass(frozen=True)
class Experiment:
    """Forecast the last rows of each table from the rows before, with one configuration."""

    data: Path | None = None
    """A folder with gene.csv, TS.csv, solar.txt and TF.npy."""
    tables: tuple[str, ...] = tuple(TARGETS)
    """The tables to forecast."""
    origins: int = 4
    """Rolling origins, a third of a horizon apart. The last is the published one."""
    variants: bool = True
    """Also run STNN*, Algorithm S1 as written, and the network without the ridge."""
    baselines: tuple[str, ...] = stacjax.BASELINES
    """The baselines to run."""
    steps: int = stacjax.TableConfig.steps
    """Optimiser steps."""
    seed: int = 0
    """Seed of the training."""
    out: Path = Path("runs/stnn_tables")
    """The folder to write in."""
    protocol: Protocol = field(default_factory=Protocol)

    def run(self) -> None:
        stacjax.console.quiet = True
        scores, rolling, pictured = [], [], {}
        for name in at_hand(self.tables, self.data):
            table, horizon = self.protocol.table(name, self.data), self.protocol.horizon(name)
            known, targets = table[:-horizon], TARGETS[name]
            forecasts = {
                method: stacjax.baseline_forecast(known, method, horizon, targets, self.seed)  # type: ignore[arg-type]
                for method in self.baselines
            }
            for back in reversed(range(max(1, self.origins))):
                seen = table[: len(table) - back * max(1, horizon // 3)]
                fit = self._fit(seen[:-horizon], horizon, self._config())
                rolling.append(
                    {"table": name, "origin": len(seen) - horizon} | _all_columns(fit, seen)
                )
            forecasts = (
                {"stacjax": fit.of("stacjax"), "network": fit.of("network")}
                | self._variants(known, horizon)
                | forecasts
            )
            for method, forecast in forecasts.items():
                each = stacjax.table_scores(forecast[targets], table).reset_index(names="target")
                scores.append(each.assign(table=name, method=method))
            pictured[name] = table, fit
            print(f"Forecast {name}", flush=True)
        theirs = published("tables").melt(["table", "target", "score"], var_name="method").dropna()
        theirs = theirs.pivot(index=["table", "target", "method"], columns="score", values="value")
        theirs = theirs.reset_index().query("table in @pictured")
        both = pd.concat([*scores, theirs.assign(method="published " + theirs["method"])])
        both = both[["table", "target", "method", "pcc", "nrmse", "nrmse_ahead"]]
        _summarise(both, pd.DataFrame(rolling))
        write(self.out, _figure(both, pictured), scores=both, rolling=pd.DataFrame(rolling))

    def _config(self, **model: bool) -> stacjax.TableConfig:
        return stacjax.TableConfig(stacjax.STNNConfig(**model), steps=self.steps)

    def _fit(
        self, known: pd.DataFrame, horizon: int, config: stacjax.TableConfig
    ) -> stacjax.TableForecast:
        return stacjax.fit_table(known, horizon, level=LEVEL, seed=self.seed, config=config)

    def _variants(self, known: pd.DataFrame, horizon: int) -> dict[str, pd.DataFrame]:
        configs = {
            "network alone": replace(self._config(), ridge=False),
            "network, softmax": self._config(softmax=True),
            "network, S1": self._config(latest=False),
        }
        wanted = configs.items() if self.variants else ()
        return {name: self._fit(known, horizon, config).of("network") for name, config in wanted}


def _all_columns(fit: stacjax.TableForecast, table: pd.DataFrame) -> dict[str, float]:
    row: dict[str, float] = {}
    for method in ("stacjax", "network", "ridge", "last value"):
        errors = stacjax.table_scores(fit.of(method), table)["nrmse"]
        row |= {method: errors.mean(), f"median {method}": errors.median()}
    truth = table.tail(fit.horizon).to_numpy()
    low, high = (fit.frame.filter(like=end).to_numpy() for end in ("_lo", "_hi"))
    return row | {"covered": np.mean((low <= truth) & (truth <= high)), "values": truth.size}


def _with_mean(by_table: pd.DataFrame) -> pd.DataFrame:
    return by_table.assign(
        geometric=np.exp(np.log(by_table.clip(FLOOR)).mean(axis=1, skipna=False))
    )


def _by_method(scores: pd.DataFrame, score: str) -> pd.DataFrame:
    return scores.pivot_table(score, "method", "table", sort=False)


def _summarise(scores: pd.DataFrame, rolling: pd.DataFrame) -> None:
    floored = f"(the geometric mean floors each at {FLOOR})"
    show("PCC on the published targets", _by_method(scores, "pcc"))
    show("nRMSE as in equation 2.2", _by_method(scores, "nrmse_ahead"))
    show(f"nRMSE as published {floored}", _with_mean(_by_method(scores, "nrmse")))
    tables = rolling.groupby("table", sort=False)
    means = tables[["stacjax", "network", "ridge", "last value", "covered"]].mean().T
    show(f"nRMSE over rolling origins and all columns {floored}", _with_mean(means[:-1]))
    last = tables.last()
    checks = {
        "median nRMSE over the last value's": last["median stacjax"] / last["median last value"],
        f"share inside the {LEVEL}% intervals": last["covered"],
        "the same over the rolling origins": means.iloc[-1],
    }
    show("The published windows, all columns", pd.DataFrame(checks).T)
    if len(real := last[last.index.isin(FILES)]):
        together = np.average(real["covered"], weights=real["values"])
        print(f"Over the real tables together, the intervals hold {together:.1%} of the values.")


@styled
def _figure(scores: pd.DataFrame, pictured: dict) -> Figure:
    figure = Figure(figsize=(15, 2.3 * len(pictured) + 0.5), layout="constrained")
    panels = figure.subplots(len(pictured), 4, squeeze=False)
    nrmse = scores.set_index(["table", "target", "method"])["nrmse"]
    for row, (name, (table, fit)) in zip(panels, pictured.items(), strict=True):
        frame, ridge = fit.frame, fit.of("ridge")
        for axes, target in zip(row, TARGETS[name], strict=True):
            bounds = frame[f"{target}_lo{LEVEL}"], frame[f"{target}_hi{LEVEL}"]
            axes.plot(table[target], color=GREY, linewidth=1, label="True values")
            axes.plot(frame[target], color=BLUE, linewidth=2, label="stacjax")
            axes.fill_between(
                frame.index, *bounds, color=BLUE, alpha=0.2, lw=0, label=f"{LEVEL}% interval"
            )
            axes.plot(ridge[target], color=ORANGE, linewidth=1, label="Ridge alone")
            ours, theirs = (nrmse[name, target, each] for each in ("stacjax", "published stnn"))
            axes.set_title(f"{name} {target}: nRMSE {ours:.3f}, published {theirs:.3f}", size=10)
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        frameon=False,
    )
    return figure


if __name__ == "__main__":
    run_command(tyro.cli(Experiment).run)
