"""The cycle that the columns of a table share, found from the rows themselves."""

import numpy as np
from jaxtyping import Float

from stacjax.tables.series import Rows, TrainingSeries


def shared_period(values: Rows) -> int:
    """The lag at which the rows come back closest, after having moved away. 1 if they never do."""
    count = len(values)
    lags = np.arange(1, max(2, int(0.8 * count)))
    products = values @ values.T
    squares = np.diag(products)
    distances = squares[:, None] + squares - 2 * products
    apart = np.array([np.diagonal(distances, lag).mean() for lag in lags])
    # A long lag has few pairs of rows to speak for it.
    comeback = (np.maximum.accumulate(apart) - apart) * np.sqrt(1 - lags / count)
    return int(lags[comeback.argmax()])


def cycle(series: TrainingSeries, horizon: int) -> Float[np.ndarray, "rows_and_leads columns"]:
    """The mean cycle, through the known rows and `horizon` more.

    Each principal component keeps only the share of its cycle that repeats, so that one column's
    passing cloud is not forecast again.
    """
    period = shared_period(series.values)
    patterns = np.linalg.svd(series.values, full_matrices=False).Vh
    components = series.values @ patterns.T
    early, late = components[:-period], components[period:]
    repeats = (2 * np.sum(early * late, 0) / (np.sum(early**2 + late**2, 0) + 1e-30)).clip(0)
    cycles = len(series) / period
    reliable = cycles * repeats / (1 + (cycles - 1) * repeats)
    means = np.stack([components[phase::period].mean(0) for phase in range(period)])
    return (means * reliable @ patterns)[np.arange(len(series) + horizon) % period]
