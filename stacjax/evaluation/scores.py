"""Scores of several methods over many windows, as a labelled dataset, a table and a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from rich.table import Table

from stacjax.data.files import as_text, replacing
from stacjax.data.schema import Schema
from stacjax.evaluation.baselines import BASELINES
from stacjax.evaluation.events import CSI, critical_success
from stacjax.evaluation.metrics import METRICS, Metric, metrics_from
from stacjax.evaluation.scoring import Totals


def label_scores(
    totals: Totals,
    model: str,
    schema: Schema,
    span: Float[np.ndarray, " channels"],
    thresholds: tuple[float, ...],
) -> xr.Dataset:
    """Every metric by `method`, `lead_time` and `variable`. `model` names the first method."""
    outputs = schema.outputs()
    scores = metrics_from(totals["metrics"], span[: len(outputs)])
    dims = ("method", "lead_time", "variable")
    units = {variable.units for _, variable in outputs}
    shared = units.pop() if len(units) == 1 else None
    dataset = xr.Dataset(
        {name: (dims, scores[name], _attributes(each, shared)) for name, each in METRICS.items()},
        coords={
            "method": [model, *BASELINES],
            "lead_time": schema.step.lead_times(scores["mse"].shape[1], "lead_time"),
            "variable": [name for name, _ in outputs],
            "units": ("variable", [variable.units for _, variable in outputs]),
        },
    )
    if thresholds:
        csi = critical_success(totals["events"])
        dataset["csi"] = ("method", "threshold", "variable"), csi, {"long_name": CSI}
        dataset.coords["threshold"] = list(thresholds)
    return dataset


def _attributes(metric: Metric, units: str | None) -> dict[str, str]:
    """`units` are the variables', if all have the same."""
    attributes = {"long_name": metric.name}
    if metric.units:
        attributes["units"] = metric.units
    elif units and metric.power == 1:
        attributes["units"] = units
    elif units and metric.power:
        base = f"({units})" if " " in units or "/" in units else units
        attributes["units"] = f"{base}^{metric.power}"
    return attributes


def to_frame(scores: xr.Dataset) -> pd.DataFrame:
    """One row for each variable, method and lead; `lead` counts frames from 1."""
    leads = ("lead_time", np.arange(1, scores.sizes["lead_time"] + 1))
    frame = (
        scores[list(METRICS)]
        .assign_coords(lead=leads)
        .to_dataframe(["variable", "method", "lead_time"])
    )
    return frame.reset_index()[["variable", "units", "method", "lead", "lead_time", *METRICS]]


def csi_frame(scores: xr.Dataset) -> pd.DataFrame:
    """One row for each variable and method, with a column for each threshold and their mean."""
    table = scores["csi"].transpose("variable", "method", "threshold")
    rows = pd.MultiIndex.from_product([table.indexes["variable"], table.indexes["method"]])
    columns = [f"{threshold:g}" for threshold in table["threshold"].values]
    frame = pd.DataFrame(table.values.reshape(len(rows), -1), rows, columns)
    return frame.assign(mean=frame.mean(axis=1)).reset_index()


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.copy()
    for column in frame.columns.intersection(["variable", "units"]):
        frame[column] = frame[column].map(as_text)
    with replacing(path) as temporary:
        frame.to_csv(temporary, index=False, float_format="%.7g")


def rmse_table(frame: pd.DataFrame) -> Table:
    """Each method's RMSE at the first and last leads and over all, from the rows of `to_frame`."""
    table = Table("RMSE", "method", "first lead", "last lead", "all leads", box=None)
    for (name, method), rows in frame.groupby(["variable", "method"], sort=False):
        units = rows["units"].fillna("").iloc[0]
        errors = rows["rmse"].iloc[0], rows["rmse"].iloc[-1], rows["mse"].mean() ** 0.5
        table.add_row(
            f"{name} ({units})" if units else str(name), method, *(f"{e:.4g}" for e in errors)
        )
    return table
