"""The scores of the STNN paper."""

import numpy as np
import pandas as pd

from stacjax.errors import InputError


def table_scores(forecast: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Scores for each column of `forecast`, against the last rows of `table`.

    - `pcc`: Pearson's correlation with the true values.
    - `nrmse`: the RMSE over the standard deviation of twice as many last rows. The published
      tables use this.
    - `nrmse_ahead`: the RMSE over that of the forecast rows alone, as in equation 2.2.

    A score is NaN where what it divides by does not vary.
    """
    horizon = len(forecast)
    if len(table) < horizon or not forecast.columns.isin(table.columns).all():
        raise InputError("The table must have the forecast's columns, and end with its rows.")
    recent = table[forecast.columns].tail(2 * horizon).astype(float)
    truth = recent.tail(horizon).set_axis(forecast.index)
    rmse = ((forecast - truth) ** 2).mean() ** 0.5

    def spread(frame: pd.DataFrame) -> pd.Series:
        return frame.std(ddof=0).where(frame.max() > frame.min(), np.nan)

    covariance = ((forecast - forecast.mean()) * (truth - truth.mean())).mean()
    return pd.DataFrame(
        {
            "pcc": covariance / (spread(forecast) * spread(truth)),
            "nrmse": rmse / spread(recent),
            "nrmse_ahead": rmse / spread(truth),
        }
    )
