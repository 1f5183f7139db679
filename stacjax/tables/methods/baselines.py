"""The baselines of the STNN paper, and two simpler ones."""

import warnings
from contextlib import suppress
from itertools import product
from typing import Literal, get_args

import numpy as np
import pandas as pd
from jaxtyping import Float

from stacjax.errors import InputError, extra
from stacjax.tables.config import Layout
from stacjax.tables.methods.forecasters import FORECASTERS
from stacjax.tables.methods.neural_baselines import Koopman, Recurrent, neural_forecast
from stacjax.tables.read.sources import Source
from stacjax.tables.read.table import Targets, read_table
from stacjax.tables.series import Ahead, TrainingSeries

Baseline = Literal["last value", "ridge", "arima", "svr", "rbf", "rnn", "kae"]
BASELINES: tuple[Baseline, ...] = get_args(Baseline)


def baseline_forecast(
    frame: Source,
    method: Baseline,
    horizon: int = 19,
    targets: Targets = None,
    seed: int = 0,
    layout: Layout | None = None,
) -> pd.DataFrame:
    """One baseline's forecast, laid out as by `forecast_table`.

    `arima`, `svr` and `rbf` fit each target in turn, and need the `baselines` extra.
    """
    if method not in BASELINES:
        raise InputError(f"There is no baseline {method}. Choose from: {', '.join(BASELINES)}.")
    table = read_table(frame, layout)
    table.require_horizon(horizon)
    series, positions = TrainingSeries.of(table.values), table.positions(targets)
    scaled = np.zeros((horizon, len(table.names)))
    if method in FORECASTERS:
        scaled = FORECASTERS[method](series, horizon)
    elif method in ("rnn", "kae"):
        network = Recurrent() if method == "rnn" else Koopman()
        scaled = neural_forecast(network, series, horizon, seed)
    else:
        for column in positions[series.scale[positions] > 0]:
            scaled[:, column] = (
                _arima(series.values[:, column], horizon)
                if method == "arima"
                else _support_vectors(series, column, horizon, method)
            )
    return table.labelled(series.unscale(scaled), positions)


def _arima(column: Float[np.ndarray, " rows"], horizon: int) -> Ahead:
    """Differenced once if a KPSS test rejects a steady level, with the orders of the best AIC."""
    with extra("baselines"):
        from statsmodels.tsa.arima.model import ARIMA
        from statsmodels.tsa.stattools import kpss

    fits = []
    with warnings.catch_warnings(action="ignore"):  # Orders that do not converge lose on AIC.
        differences = int(kpss(column, nlags=int(len(column) ** 0.5 / 2))[1] < 0.05)
        for lags, shocks in product(range(4), range(2)):
            with suppress(np.linalg.LinAlgError):
                fits.append(ARIMA(column, order=(lags, differences, shocks)).fit())
    return min(fits, key=lambda fit: np.nan_to_num(fit.aic, nan=np.inf)).forecast(horizon)


def _support_vectors(series: TrainingSeries, column: int, horizon: int, method: str) -> Ahead:
    """From each whole row to the target one horizon later, as in the STI equation."""
    with extra("baselines"):
        from sklearn.svm import SVR

    model = SVR(kernel="linear" if method == "svr" else "rbf")
    model.fit(series.values[:-horizon], series.values[horizon:, column])
    return model.predict(series.values[-horizon:])
