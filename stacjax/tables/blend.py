"""How far to trust each method, judged by its errors in the backtest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from stacjax.tables.backtest import METHODS, Fold
from stacjax.tables.methods.forecasters import LAST_VALUE
from stacjax.tables.series import Ahead, Rows, TrainingSeries

MethodErrors = Float[np.ndarray, "methods leads columns"]

_TABLE_POWER, _COLUMN_POWER = 8, 2
_NEGLIGIBLE = 0.02
"""Errors below this share of the last value's count as equally good."""


@dataclass(frozen=True)
class Blend:
    """A weighted mean of the methods, plus a share of what the leading columns add."""

    weights: Float[np.ndarray, "methods columns"]
    leaders_share: Float[np.ndarray, " columns"]

    def __call__(self, fold: Fold) -> Ahead:
        return self.mean(fold) + self.leaders_share * fold.leaders_effect

    def mean(self, fold: Fold) -> Ahead:
        # As changes from the last value, so that a constant column stays exactly constant.
        last = fold.of(LAST_VALUE)
        return last + np.einsum("fd,fld->ld", self.weights, fold.forecasts - last)


def fit_blends(folds: Sequence[Fold], rows: Rows) -> list[Blend]:
    """A blend for each fold after the first, fitted to nothing but the rows before its origin."""
    return [_fit_blend(folds[:n], rows[: folds[n].origin]) for n in range(1, len(folds))]


def _fit_blend(folds: Sequence[Fold], rows: Rows) -> Blend:
    scale = TrainingSeries.of(rows).scale
    unit = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    errors, effects = [], []
    for fold in folds:
        truth = fold.truth(rows)
        errors.append(np.nan_to_num((fold.forecasts[:, : len(truth)] - truth) * unit))
        effects.append(np.where(np.isfinite(truth), fold.leaders_effect[: len(truth)] * unit, 0))
    ages = len(rows) - np.array([fold.origin for fold in folds])
    recency = np.exp(-ages / ages.max())
    weights = _weights(errors, recency)
    residuals = [-np.einsum("fd,fld->ld", weights, error) for error in errors]
    return Blend(weights, _leaders_share(effects, residuals, recency))


def _weights(errors: list[MethodErrors], recency: np.ndarray) -> np.ndarray:
    """Weights that fall as a power of the error, over the whole table and in the column itself.

    A fold counts for more where it is long, and where the last value did badly: a night in which
    nothing moved says nothing about the day.
    """
    rmse = np.sqrt([np.mean(error**2, 1) for error in errors])
    naive = rmse[:, [METHODS.index(LAST_VALUE)]]
    leads = np.array([error.shape[1] for error in errors])
    importance = recency * np.sqrt(leads * naive.mean((1, 2))) + 1e-30
    rmse += _NEGLIGIBLE * (naive + naive.mean(2, keepdims=True) / 100) + 1e-12
    logs = _TABLE_POWER * np.log(rmse.mean(2, keepdims=True)) + _COLUMN_POWER * np.log(rmse)
    penalty = np.average(logs, 0, importance)
    weights = np.exp(penalty.min(0) - penalty)
    return weights / weights.sum(0)


def _leaders_share(effects: list[Ahead], residuals: list[Ahead], recency: np.ndarray) -> np.ndarray:
    """Each column's slope of residual on effect, drawn towards the table's and kept from 0 to 1."""
    products, squares = np.zeros((2, effects[0].shape[1]))
    for effect, residual, weight in zip(effects, residuals, recency, strict=True):
        variance = np.mean(residual**2) + 1e-12  # So that one wild fold does not speak for all.
        products += weight * np.sum(effect * residual, 0) / variance
        squares += weight * np.sum(effect**2, 0) / variance
    prior = 0.5 / max(int(np.count_nonzero(squares)), 1)
    slopes = (products + prior * products.sum()) / (squares + prior * squares.sum() + 1e-30)
    return slopes.clip(0, 1)
