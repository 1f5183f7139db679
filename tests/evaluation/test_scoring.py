"""The devices' scores, against the same forecasts and formulas written out in float64."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from flax import struct

from stacjax.data.config import DataConfig
from stacjax.data.read.reading import read_record
from stacjax.data.statistics import Statistics
from stacjax.evaluation.scores import label_scores
from stacjax.evaluation.scoring import Scorer, sum_windows
from stacjax.evaluation.windows import read_windows

HISTORY, HORIZON, ROWS, COLS = 2, 3, 5, 6
# Not in order, with a gap, and no multiple of any batch.
STARTS = np.r_[70:76, 40:49, 52, 60, 62, 63]


class Damped(struct.PyTreeNode):
    """A model that reads every channel, and the clock."""

    rate: float

    def __call__(self, history, clock, xp=jnp):
        last = xp.nan_to_num(history[:, -1:])
        time = clock[:, history.shape[1] :].sum(-1)[..., None, None, None]
        return self.rate * last + 0.1 * last[..., ::-1] + 0.05 * time


def data_like(dtype, variation, tide=0.0):
    """Pressure near 1e5 in steps of a tenth of its variation, with gaps, and an input."""
    rng, shape = np.random.default_rng(0), (80, ROWS, COLS)
    hours = np.arange(80)[:, None, None] * np.pi / 2
    drift = np.cumsum(rng.normal(0, 0.2, shape), 0) + np.sin(hours) + rng.normal(size=shape[1:])
    pressure = 1e5 + variation * drift.round(1)
    pressure[:, 0, 0] = pressure[:40, 1, 1] = pressure[rng.random(shape) < 0.03] = np.nan
    other = rng.normal(size=shape) + tide * np.cos(hours + rng.normal(size=shape[1:]))
    dims = ("time", "lat", "lon")
    return xr.Dataset(
        {"p": (dims, pressure.astype(dtype)), "other": (dims, other.astype(dtype))},
        {
            "time": pd.date_range("2020-01-01", periods=80, freq="6h"),
            "lat": np.linspace(10, 70, ROWS),
            "lon": np.arange(COLS) * 5.0,
        },
    )


def prepared(data, **settings):
    config = DataConfig(inputs=("other",), **settings)
    record = read_record(data, ["p"], config=config)
    stencil = np.zeros((2, 5, 5, 2 * HISTORY, 2 * HORIZON), np.float32)
    stencil[:, 2, 2] = np.random.default_rng(1).normal(0.2, 0.2, stencil.shape[-2:])
    return record, Statistics.fit(record, np.arange(80)[None] < 40, config), stencil


def on_devices(record, statistics, stencil, thresholds, most):
    totals = sum_windows(
        Damped(0.8), stencil, statistics, record, STARTS, HISTORY, HORIZON, thresholds, most
    )
    return label_scores(totals, "damped", record.schema, statistics.span, thresholds)


def plain_forecasts(record, statistics, stencil):
    frames = STARTS[:, None] + np.arange(HISTORY + HORIZON)
    past, truth = np.split(record.frames[frames].astype(float), [HISTORY], 1)
    before, after = np.split(record.phases[frames], [HISTORY], 1)
    own, normal = statistics.scaler, statistics.baseline_scaler
    anomalies = (past - own.climatology(before)) / own.scale
    damped = Damped(0.8)(anomalies, own.clock(record.phases[frames]), np)
    inputs = np.nan_to_num((past - normal.climatology(before)) / normal.scale)
    weights = stencil[0, 2, 2].reshape(HISTORY, 2, HORIZON, 2)
    climatology = normal.climatology(after)
    forecasts = {
        "damped": own.to_values(damped, after),
        "linear": normal.to_values(np.einsum("bhrcv,hvtw->btrcw", inputs, weights), after),
        "persistence": np.where(np.isnan(past[:, -1:]), climatology, past[:, -1:]),
        "climatology": climatology,
    }
    return {m: x.clip(*statistics.bounds)[..., 0] for m, x in forecasts.items()}, truth[..., 0]


def plain_ssim(x, y, area):
    """The grid has room for two windows of 5 x 5."""
    line = np.exp(-0.5 * (np.arange(-2, 3) / 1.5) ** 2)
    scores, weights = [], []
    for image, col in np.ndindex(len(x), 2):
        pair = np.stack([x[image, :, col : col + 5], y[image, :, col : col + 5]])
        if (known := ~np.isnan(pair).any(0))[2, 2]:
            window = np.outer(line, line)[known]
            mx, my = np.average(pair[:, known], 1, window)
            (xx, xy), (_, yy) = np.cov(pair[:, known], aweights=window, bias=True)
            similar = (2 * mx * my + 1e-4) * (2 * xy + 9e-4)
            scores.append(similar / (mx**2 + my**2 + 1e-4) / (xx + yy + 9e-4))
            weights.append(area[2, col + 2])
    return np.average(scores, weights=weights)


def assert_plain(scores, record, statistics, stencil, thresholds):
    forecasts, truth = plain_forecasts(record, statistics, stencil)
    area, low, span = record.schema.grid.area(), statistics.low[0], statistics.span[0]
    for method, forecast in forecasts.items():
        own = scores.sel({"method": method}).isel(variable=0)
        for lead in range(HORIZON):
            fields = forecast[:, lead], truth[:, lead], forecasts["climatology"][:, lead]
            known = ~np.isnan(fields[1] + fields[2])
            x, y, c, w = (each[known] for each in np.broadcast_arrays(*fields, area))
            covariance, mse = np.cov(x, y, aweights=w), np.average((x - y) ** 2, weights=w)
            sizes = np.sum(w * (x - c) ** 2) * np.sum(w * (y - c) ** 2)
            images = (np.where(known, (each - low) / span, np.nan) for each in fields[:2])
            expected = {
                "mse": mse,
                "mae": np.average(np.abs(x - y), weights=w),
                "pearson": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
                "acc": np.sum(w * (x - c) * (y - c)) / np.sqrt(sizes or np.nan),
                "ssim": plain_ssim(*images, area),
                "psnr": 10 * np.log10(span**2 / mse),
            }
            for name, value in expected.items():
                np.testing.assert_allclose(own[name][lead], value, 1e-5, err_msg=f"{method} {name}")
        for number, level in enumerate(thresholds):
            hits, either = (np.sum(f(forecast, truth) >= level) for f in (np.minimum, np.maximum))
            assert own["csi"][number] == hits / either, (method, level)


@pytest.mark.parametrize(("dtype", "variation"), [(np.float32, 1.0), (np.float64, 1e-3)])
def test_scores_at_a_mean_of_1e5_with_missing_cells_bounds_and_thresholds(dtype, variation):
    """Thresholds lie at a bound, at a value that is often met, and a hair to each side of it."""
    floor, common = 1e5 - variation, float(dtype(1e5 + variation * 0.3))
    thresholds = (common, floor, np.nextafter(common, 0), np.nextafter(common, np.inf))
    setting = prepared(data_like(dtype, variation), bounds={"p": (floor, 1e5 + 2 * variation)})
    scores = on_devices(*setting, thresholds, most=2)
    assert_plain(scores, *setting, thresholds)
    assert len(set(scores["csi"].sel({"method": "persistence"}).values.ravel())) == 3


def test_an_input_that_is_nearly_all_climatology_keeps_its_anomalies_in_complete_data():
    setting = prepared(data_like(np.float64, 1.0, tide=1e7).fillna(1e5), cycles=False)
    assert_plain(on_devices(*setting, (), most=2), *setting, ())


def test_one_device_and_the_accelerators_path_on_four_agree(accelerator, monkeypatch):
    setting, thresholds = prepared(data_like(np.float32, 1.0)), (1e5,)
    with monkeypatch.context() as patch:
        patch.setattr(jax, "local_device_count", lambda: 1)
        alone = on_devices(*setting, thresholds, most=7)
    accelerator()
    xr.testing.assert_allclose(on_devices(*setting, thresholds, most=99), alone, rtol=1e-5)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_the_program_lowers_in_float32_with_full_products_and_gives_only_sums(
    platform, accelerator
):
    accelerator()
    (record, statistics, stencil), levels = prepared(data_like(np.float64, 1.0)), np.array([1e5])
    scorer = Scorer.of(Damped(0.8), stencil, statistics, record, HISTORY, levels)
    frames = STARTS[None, :, None] + np.arange(HISTORY + HORIZON)
    windows = read_windows(record, statistics, levels, frames, STARTS[None] > 0, 80)
    with jax.enable_x64():
        traced = jax.jit(Scorer.sums).trace(scorer.replace(model=Damped(np.float32(1))), windows)
        text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert not re.findall(r"\dxf64>|callback|stablehlo\.(?:case|if)\b", text)
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert all("HIGHEST" in product for product in products)
    assert max(each.size for each in jax.tree.leaves(traced.out_info)) == 4 * HORIZON
