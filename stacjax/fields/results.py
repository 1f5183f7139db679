"""The files that a user takes away: scores, a forecast and the report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Int

from stacjax.data.files import write_netcdf
from stacjax.data.record import Record
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError
from stacjax.evaluation.report import Example, is_report, write_report
from stacjax.evaluation.scores import csi_frame, rmse_table, to_frame, write_csv
from stacjax.fields.forecaster import Forecaster, load
from stacjax.runs.folder import RunFolder
from stacjax.terminal import console

_MOST_VALUES = 2**28


def write_results(
    model: Forecaster,
    record: Record,
    windows: Int[np.ndarray, " windows"],
    scores: xr.Dataset | None,
    folder: Path,
    with_forecast: bool,
) -> str:
    """Print the scores of `windows`; write and name `scores.csv`, `forecast.nc` and the report."""
    task, written = model.manifest.task, []
    if scores is not None:
        console.print(f"Scores on {len(windows)} windows that the model was not fitted on:")
        _print(scores)
        write_csv(to_frame(scores), folder / "scores.csv")
        written.append("scores.csv")
        if "csi" in scores:
            write_csv(csi_frame(scores), folder / "csi.csv")
            written.append("csi.csv")
    if with_forecast and record.trajectories * task.horizon * record.frames[0].size > _MOST_VALUES:
        console.print(
            "No forecast.nc: it would be over 1 GB. Forecast a part with stacjax forecast."
        )
    elif with_forecast and record.ends_unbroken(task.history):
        write_netcdf(model.forecast_record(record), folder / "forecast.nc")
        written.append("forecast.nc")
    elif with_forecast:
        console.print(f"No forecast.nc: the data's last {task.history} frames have a gap.")
    example = _example(model, record, windows[-1]) if len(windows) else None
    write_report(folder / "report.html", record, scores, example, model.log, _facts(model, record))
    return ", ".join([*written, "report.html"])


def evaluate_run(run: str, data: Sequence[str], out: Path | None) -> None:
    """Print a run's scores on `data`, or else its saved ones; with `out`, write them there."""
    if not data:
        folder = RunFolder.for_reading(run)
        folder.read_manifest()
        if out or not (folder.path / "scores.csv").exists():
            lack = "--out needs data" if out else f"{run} has no saved scores"
            raise InputError(f"{lack}. Name the data to score on: stacjax evaluate {run} DATA")
        console.print(f"Test scores saved in {folder}/scores.csv, without the fitted frames:")
        console.print(rmse_table(pd.read_csv(folder.path / "scores.csv")))
        return
    if out and (out / "config.json").exists():
        raise InputError(f"{out} is a run folder, with scores of its own. Choose another --out.")
    taken = out and any((out / name).exists() for name in ("scores.csv", "csi.csv", "report.html"))
    if out and taken and not is_report(out / "report.html"):
        raise InputError(f"{out} has a report.html or scores.csv of its own. Choose another --out.")
    model = load(run)
    record = model.read(data)
    windows, _ = model.held_out_windows(record)
    scores = model.score(record, windows)
    if out:
        names = write_results(model, record, windows, scores, out, with_forecast=False)
        console.print(f"Wrote {names} in {out}")
    else:
        _print(scores)


def _print(scores: xr.Dataset) -> None:
    console.print(rmse_table(to_frame(scores)))
    if "csi" in scores:
        console.print("Critical success index, by threshold:")
        console.print(csi_frame(scores).to_string(index=False, float_format="{:.3f}".format))


def _example(model: Forecaster, record: Record, window: int) -> Example:
    task = model.manifest.task
    future = window + task.history + np.arange(task.horizon)
    (forecast,) = model.forecast_frames(record, future[:1] - 1, record.phases[None, future])
    times = Times(record.times.values[future % len(record.times)])
    return Example(record.frames[future], forecast, times)


def _facts(model: Forecaster, record: Record) -> dict[str, str]:
    manifest = model.manifest
    task, config = manifest.task, manifest.config
    patch, segment = model.network.layout(task.history, *record.schema.grid.shape)
    return {
        "Trained on": manifest.title,
        "Grid": str(record.schema.grid),
        "Task": f"{task.history} frames to {task.horizon}, {record.schema.step} apart",
        "Climatology": model.statistics.baseline_scaler.describe(),
        "Network": f"width {config.model.width}, {config.model.fourier_layers} Fourier layers, "
        f"patch {patch}, segments of {segment} frames",
        "Training": f"batch {config.training.batch}, seed {task.seed}; the forecast takes "
        f"{float(model.params['linear']['trust']):.0%} of the network's correction",
    }
