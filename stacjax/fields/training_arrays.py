"""What STAC needs besides its weights: the linear fits, and the arrays that its loss reads."""

import jax
import numpy as np
from jaxtyping import Float, PyTree

from stacjax.data.anomalies import Anomalies
from stacjax.data.scaling import Scaler
from stacjax.evaluation.linear import fit_stencil
from stacjax.fields.preparing import Prepared
from stacjax.runs.config import Task
from stacjax.stac.config import LossConfig
from stacjax.stac.linear_path import calibrate
from stacjax.stac.model import STAC
from stacjax.stac.training_data import TrainingData

Stencil = Float[np.ndarray, "2 size size inputs outputs"]

_CALIBRATION_VALUES = 2**22


def fit_baseline(data: Prepared, task: Task) -> Stencil:
    """The linear baseline's stencil, which no setting weakens."""
    return _fit_stencil(
        data, task, data.statistics.baseline_scaler, data.record.schema.grid.is_global
    )


def fit_linear_path(data: Prepared, task: Task, network: STAC, baseline: Stencil) -> dict:
    """The parameters of the network's linear path. By default its stencil is the baseline's."""
    statistics, grid = data.statistics, data.record.schema.grid
    if not network.config.linear_path:
        stencil = None
    elif statistics.scaler is statistics.baseline_scaler and network.wrap == grid.is_global:
        stencil = baseline
    else:
        stencil = _fit_stencil(data, task, statistics.scaler, network.wrap)
    length = task.history + task.horizon
    count = max(4, _CALIBRATION_VALUES // (length * data.record.frames[0].size))
    sample = np.random.default_rng(0).permutation(data.parts.train.windows)[:count]
    windows = data.anomalies[sample[:, None] + np.arange(length)]
    _, segment = network.layout(task.history, *grid.shape)
    return calibrate(windows, stencil, task.history, segment, network.wrap)


def training_data(
    data: Prepared,
    images: Float[np.ndarray, "frames channels rows cols"],
    linear: dict,
    loss: LossConfig,
    segment: int,
) -> TrainingData:
    """`images` are the anomalies that stay on the devices, and `linear` the linear path."""
    record, statistics, scaler = data.record, data.statistics, data.statistics.scaler
    area, outputs = record.schema.grid.area(), slice(len(record.schema.outputs()))
    spread = linear["spread"][:, outputs]
    climatology = scaler.coefficients.copy()
    climatology[0] -= statistics.low
    climatology = np.nan_to_num(climatology / statistics.span)[..., outputs]
    arrays: dict[str, PyTree] = {
        "anomalies": images,
        # The unlabelled segment may run past the record's end, where the clock holds still.
        "clock": np.pad(scaler.clock(record.phases), ((0, segment), (0, 0)), "edge"),
        "static": statistics.static,
        "area": area if loss.area_weights else np.ones_like(area),
        "lead_weights": spread**-2 if loss.balance_leads else np.ones_like(spread),
        "climatology": np.moveaxis(climatology, -1, 1),
        "scale": (scaler.scale / statistics.span)[outputs],
        "linear": linear,
    }
    return TrainingData(**jax.tree.map(lambda array: np.asarray(array, np.float32), arrays))


def _fit_stencil(data: Prepared, task: Task, scaler: Scaler, wrap: bool) -> Stencil:
    anomalies, area = Anomalies(data.record, scaler), data.record.schema.grid.area()
    return fit_stencil(anomalies, data.parts.train.windows, task.history, task.horizon, area, wrap)
