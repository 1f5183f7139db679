"""The files that a user takes away: scores, a forecast and the report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Int

from stacjax.data.record import Record
from stacjax.data.timeaxis import Times
from stacjax.errors import InputError
from stacjax.evaluation.report import Example, is_report, write_report
from stacjax.evaluation.scores import rmse_table, to_frame, write_csv
from stacjax.files import write_netcdf
from stacjax.forecaster import Forecaster, load
from stacjax.run_folder import RunFolder
from stacjax.terminal import console


def write_results(
    model: Forecaster,
    record: Record,
    windows: Int[np.ndarray, " windows"],
    folder: Path,
    with_forecast: bool,
) -> None:
    """Print the scores of `windows`, and write `scores.csv`, `report.html` and `forecast.nc`."""
    task, written = model.manifest.task, []
    scores: xr.Dataset | None = None
    if len(windows):
        scores = model.score(record, windows)
        console.print(f"Scores on {len(windows)} windows that the model was not fitted on:")
        console.print(rmse_table(to_frame(scores)))
        write_csv(scores, folder / "scores.csv")
        written.append("scores.csv")
    if with_forecast and record.ends_unbroken(task.history):
        write_netcdf(model.forecast_record(record), folder / "forecast.nc")
        written.append("forecast.nc")
    elif with_forecast:
        console.print(f"No forecast.nc: the data's last {task.history} frames have a gap.")
    example = _example(model, record, windows[-1]) if len(windows) else None
    write_report(folder / "report.html", record, scores, example, model.log, _facts(model, record))
    console.print(f"Wrote {', '.join([*written, 'report.html'])} in {folder}")


def evaluate_run(run: Path, data: Sequence[str], out: Path | None) -> None:
    """Print a run's scores on `data`, or else its saved ones; with `out`, write them there."""
    if not data:
        RunFolder(run).read_manifest()
        if out or not (run / "scores.csv").exists():
            lack = "--out needs data" if out else f"{run} has no saved scores"
            raise InputError(f"{lack}. Name the data to score on: stacjax evaluate {run} DATA")
        console.print(f"Test scores saved in {run / 'scores.csv'}, without the fitted frames:")
        console.print(rmse_table(pd.read_csv(run / "scores.csv")))
        return
    if out and (out / "config.json").exists():
        raise InputError(f"{out} is a run folder, with scores of its own. Choose another --out.")
    taken = out and any((out / name).exists() for name in ("scores.csv", "report.html"))
    if out and taken and not is_report(out / "report.html"):
        raise InputError(f"{out} has a report.html or scores.csv of its own. Choose another --out.")
    model = load(run)
    record = model.read(data)
    windows, _ = model.unseen_windows(record)
    if out:
        write_results(model, record, windows, out, with_forecast=False)
    else:
        console.print(rmse_table(to_frame(model.score(record, windows))))


def _example(model: Forecaster, record: Record, window: int) -> Example:
    task = model.manifest.task
    frames = window + np.arange(task.history + task.horizon)
    values, phases = record.frames[frames], record.phases[frames]
    forecast = model.predict(values[None, : task.history], phases[None])[0]
    times = Times(record.times.values[frames[task.history :] % len(record.times)])
    return Example(values[task.history :], forecast, times)


def _facts(model: Forecaster, record: Record) -> dict[str, str]:
    manifest = model.manifest
    task, config = manifest.task, manifest.config
    patch, segment = model.network.layout(task.history, *record.schema.grid.shape)
    return {
        "Trained on": manifest.title,
        "Grid": str(record.schema.grid),
        "Task": f"{task.history} frames to {task.horizon}, {record.schema.step} apart",
        "Climatology": model.statistics.normal.describe(),
        "Network": f"width {config.model.width}, {config.model.fourier_layers} Fourier layers, "
        f"patch {patch}, segments of {segment} frames",
        "Training": f"batch {config.training.batch}, seed {task.seed}; the forecast takes "
        f"{float(model.params['linear']['trust']):.0%} of the network's correction",
    }
