"""From a split record to the arrays that STAC trains on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stacjax.config import Config
from stacjax.data.record import Record
from stacjax.data.splits import Part
from stacjax.data.statistics import Statistics
from stacjax.evaluation.linear import fit_stencil
from stacjax.stac.linear_path import calibrate
from stacjax.stac.model import STAC
from stacjax.stac.objective import Corpus

_CALIBRATION_VALUES = 2**22


class Prepared(NamedTuple):
    corpus: Corpus
    stencil: Float[np.ndarray, "size size inputs outputs"]
    """The linear baseline's."""


def prepare(
    record: Record, train: Part, statistics: Statistics, network: STAC, history: int, config: Config
) -> Prepared:
    """Scale every frame, and fit the linear baseline and the linear path on the training ones."""
    grid, scaler, horizon = record.schema.grid, statistics.scaler, network.horizon
    area = grid.area()
    anomalies = statistics.normal.to_anomalies(record.frames, record.phases)
    stencil = baseline = fit_stencil(
        anomalies, train.windows, history, horizon, area, grid.is_global
    )
    if scaler is not statistics.normal or network.wrap != grid.is_global:
        anomalies = scaler.to_anomalies(record.frames, record.phases)
        stencil = fit_stencil(anomalies, train.windows, history, horizon, area, network.wrap)

    count = max(4, _CALIBRATION_VALUES // ((history + horizon) * anomalies[0].size))
    sample = np.random.default_rng(0).permutation(train.windows)[:count]
    _, segment = network.layout(history, *grid.shape)
    linear = calibrate(
        anomalies[sample[:, None] + np.arange(history + horizon)],
        stencil if config.model.linear_path else None,
        history,
        segment,
        network.wrap,
    )

    outputs = slice(len(record.schema.outputs()))
    spread = linear["spread"][:, outputs]
    climatology = scaler.coefficients.copy()
    climatology[0] -= statistics.low
    # The unlabelled segment may run past the record's end, where the clock holds still.
    clock = np.pad(scaler.clock(record.phases), ((0, segment), (0, 0)), "edge")
    corpus = Corpus(
        anomalies=anomalies,
        clock=clock.astype(np.float32),
        static=statistics.static,
        area=area if config.loss.area_weights else np.ones_like(area),
        emphasis=spread**-2 if config.loss.balance_leads else np.ones_like(spread),
        climatology=np.nan_to_num(climatology / statistics.span)[..., outputs].astype(np.float32),
        scale=(scaler.scale / statistics.span)[outputs].astype(np.float32),
        linear=linear,
    )
    return Prepared(corpus, baseline)
