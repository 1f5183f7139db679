"""A trained model: forecast, evaluate and load."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from jaxtyping import Float, Int, PyTree

from stacjax.data.files import PathLike
from stacjax.data.fingerprints import Fingerprints
from stacjax.data.read.reading import read_record
from stacjax.data.read.sources import FORECAST_MARK, Data, require_replaceable
from stacjax.data.record import Record
from stacjax.data.statistics import Statistics
from stacjax.errors import InputError, require_at_least
from stacjax.evaluation.scores import label_scores
from stacjax.evaluation.scoring import sum_windows
from stacjax.fields.hindcast import hindcast_starts, write_hindcast
from stacjax.fields.predictor import Predictor, build_network
from stacjax.parallel import hosts
from stacjax.parallel.batching import Batches, pipelined
from stacjax.parallel.runtime import prepare_jax
from stacjax.runs.folder import Manifest, RunFolder
from stacjax.terminal import console


class Forecaster:
    """What `fit` and `load` return.

    Attributes:
        manifest: The settings, the step count, and the variables, grid and step of the data.
        network: The Linen module.
        params: Its best parameters.
        statistics: The climatology, scales and ranges of the training frames.
        stencil: The linear baseline's weights.
        log: The rows of `metrics.jsonl`.
    """

    def __init__(self, manifest: Manifest, saved: PyTree, log: list[dict]) -> None:
        self.manifest, self.log = manifest, log
        self.network = build_network(manifest.task, manifest.config, manifest.schema)
        self.params, self.stencil = saved["params"], saved["stencil"]
        self.statistics = Statistics.from_tree(saved["statistics"])
        self._fitted = Fingerprints(**saved["seen"])
        self._predictor = Predictor(self.network, self.params, self.statistics.static)

    def forecast(self, data: Data, horizon: int | None = None) -> xr.Dataset:
        """The `horizon` frames that follow the last `history` frames of `data`."""
        require_at_least(1, horizon=horizon)
        return self.forecast_record(self.read(data, last=self.manifest.task.history), horizon)

    def evaluate(self, data: Data) -> xr.Dataset:
        """Scores by method, lead time and variable, leaving out the frames used in fitting."""
        record = self.read(data)
        windows, left_out = self.held_out_windows(record)
        return self.score(record, windows).assign_attrs(frames_left_out=left_out)

    def hindcast(
        self,
        data: Data,
        out: PathLike,
        horizon: int | None = None,
        start: str | None = None,
        end: str | None = None,
        stride: int = 1,
        fitted: bool = False,
    ) -> xr.Dataset:
        """Write forecasts from many start times to a .nc file or .zarr store, and open it.

        They start from every `stride`th frame from `start` to `end`. Those that would forecast a
        frame used in fitting are left out, unless `fitted`.
        """
        require_at_least(1, horizon=horizon, stride=stride)
        require_replaceable(path := Path(out).expanduser(), (".nc", ".nc4", ".zarr"))
        task, record = self.manifest.task, self.read(data)
        horizon = horizon or task.horizon
        avoided = self._fitted.within(record, self.statistics) & (not fitted)
        starts = hindcast_starts(record, task.history, horizon, avoided, (start, end), stride)
        count = write_hindcast(partial(self.forecast_frames, record), record, starts, horizon, path)
        console.print(f"Wrote {count} forecasts of {horizon} frames to {out}")
        return xr.open_dataset(path, decode_timedelta=True)

    def read(self, data: Data, last: int | None = None) -> Record:
        """`data` in the order, and at the step, that the model was trained on."""
        manifest = self.manifest
        record = read_record(
            data, None, manifest.task.every, manifest.config.data, like=manifest.schema, last=last
        )
        for note in record.notes:
            console.print(note)
        self.statistics.require_similar(record)
        return record

    def forecast_record(self, record: Record, horizon: int | None = None) -> xr.Dataset:
        """`forecast`, for data that is already read."""
        task, step = self.manifest.task, record.schema.step
        if len(record.times) < task.history:
            raise InputError(
                f"{record.name} has {len(record.times)} frames at a step of {step}, but a forecast "
                f"starts from {task.history}. Give more data."
            )
        if not record.ends_unbroken(task.history):
            raise InputError(
                f"The last {task.history} frames of {record.name}, up to {record.times.label(-1)}, "
                "have a gap or an empty frame. Give data that ends in that many whole frames."
            )
        future = record.times.following(step, horizon or task.horizon)
        lasts = len(record.times) * np.arange(1, record.trajectories + 1) - 1
        phases = np.broadcast_to(future.phases(), (len(lasts), len(future), 2))
        forecast = record.label(np.stack(list(self.forecast_frames(record, lasts, phases))), future)
        return forecast.assign_attrs(title=f"STAC forecast: {record.title}", history=FORECAST_MARK)

    def forecast_frames(
        self,
        record: Record,
        lasts: Int[np.ndarray, " forecasts"],
        phases: Float[np.ndarray, "forecasts leads 2"],
    ) -> Generator[Float[np.ndarray, "leads rows cols channels"], None, None]:
        """Forecast from the history that ends at each of the frames `lasts`, for its `phases`.

        The forecasts are made in batches, as they are asked for. They are in the data's units.
        """
        history, leads, scaler = self.manifest.task.history, phases.shape[1], self.statistics.scaler
        most = self._predictor.most_windows(history, leads, record.frames.shape[1:])
        devices, numbers = Batches.singly_if_few(len(lasts), most, leads * record.frames[0].size)

        def read(batch: np.ndarray) -> PyTree:
            batch = batch.ravel().clip(max=len(lasts) - 1)
            frames = lasts[batch, None] + np.arange(1 - history, 1)
            distinct = np.unique(frames)
            anomalies = scaler.to_anomalies(record.frames[distinct], record.phases[distinct])
            clock = scaler.clock(np.concatenate([record.phases[frames], phases[batch]], 1))
            return devices.distribute(
                (anomalies[distinct.searchsorted(frames)], clock.astype("float32"))
            )

        batches = pipelined(read, lambda pair: self._predictor.on_devices(devices, *pair), numbers)
        forecasts = (forecast for batch in batches for share in batch for forecast in share)
        for future, anomalies in zip(phases, forecasts, strict=False):
            yield scaler.to_values(anomalies, future).clip(*self.statistics.bounds)

    def held_out_windows(self, record: Record) -> tuple[Int[np.ndarray, " windows"], int]:
        """The windows that forecast no frame used in fitting, and how many frames those were."""
        task, fitted = self.manifest.task, self._fitted.within(record, self.statistics)
        windows = record.windows(
            task.history, task.horizon, ~fitted, self.manifest.config.data.stride
        )
        left_out = int(fitted.sum())
        if not len(windows):
            raise InputError(
                f"{record.name} has nothing to score: {left_out} of its {fitted.size} frames were "
                f"used in fitting, and a window needs {task.horizon} others in a row, after "
                f"{task.history} frames of history. Give data from another period."
            )
        console.print(
            f"Scoring {len(windows)} windows, leaving out the {left_out} frames used in fitting."
        )
        return windows, left_out

    def score(
        self, record: Record, windows: Int[np.ndarray, " windows"], across_hosts: bool = False
    ) -> xr.Dataset:
        """`evaluate`, for these windows of data that is already read."""
        task, thresholds = self.manifest.task, self.manifest.config.data.thresholds
        totals = sum_windows(
            self._predictor.model,
            self.stencil,
            self.statistics,
            record,
            windows[hosts.share_of(len(windows))] if across_hosts else windows,
            task.history,
            task.horizon,
            thresholds,
            self._predictor.most_windows(task.history, task.horizon, record.frames.shape[1:]),
        )
        totals = hosts.summed(totals) if across_hosts else totals
        scores = label_scores(totals, "stac", record.schema, self.statistics.span, thresholds)
        return scores.assign_attrs(title=record.title, windows=len(windows))


def load(run: PathLike) -> Forecaster:
    """The best model in a run folder. The training data is not needed."""
    prepare_jax()
    folder = RunFolder.for_reading(run)
    manifest = folder.read_manifest()
    step, saved = folder.checkpoints.load({"model": None})
    model = Forecaster(manifest, saved["model"], folder.read_log())
    if step != manifest.finished_at:
        steps = manifest.budget.steps
        console.print(
            f"{run} is unfinished, at step {step} of {steps}: using its best weights so far."
        )
    return model
