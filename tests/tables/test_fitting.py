"""Every table here is 16 x 84 with horizon 6 if it can be, so that the networks compile once."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import stacjax
from stacjax.cli import main

BRIEF = stacjax.TableConfig(stacjax.STNNConfig(width=8), steps=50, ensemble=1)
OPTIONS = ["--horizon", "6", "--model.width", "8", "--steps", "50", "--ensemble", "1"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    values = np.sin(np.arange(22)[:, None] + rng.uniform(0, 7, 84)) + rng.normal(9, 0.1, (22, 84))
    names = ["=1+1", "<b>$x$", "flat", "rain", *(f"c{n}" for n in range(80))]
    frame = pd.DataFrame(values, pd.date_range("2024-01-01", periods=22, name="date"), names)
    return frame.assign(flat=0.1, rain=(frame["rain"] - 9).clip(0))


@pytest.fixture(scope="module")
def fit(frame):
    return stacjax.fit_table(frame[:16], 6, level=90, config=BRIEF)


def test_the_forecast_is_labelled_skilful_and_inside_its_intervals(frame, fit):
    forecast = fit.frame
    assert list(forecast)[:4] == ["=1+1", "=1+1_lo90", "=1+1_hi90", "<b>$x$"]
    assert forecast.index.equals(frame.index[16:])
    assert stacjax.table_scores(forecast[list(frame)], frame)["nrmse"].mean() < 0.4
    low, high = (forecast.filter(like=end).to_numpy() for end in ("_lo", "_hi"))
    assert 0.8 < np.mean((low <= frame[16:]) & (frame[16:] <= high)) < 0.99
    assert (forecast.filter(like="flat") == 0.1).all(axis=None)
    assert forecast.filter(like="rain").min(axis=None) == 0
    np.testing.assert_allclose(fit.weights.sum(), 1)
    assert fit.backtest["stacjax"].mean() < fit.backtest["last value"].mean() / 2


def test_targets_and_units_change_nothing(frame, fit):
    forecast = stacjax.forecast_table(frame[:16] * 1e6 + 5, 6, ["C3", "c1"], config=BRIEF)
    pd.testing.assert_frame_equal((forecast - 5) / 1e6, fit.frame[["c3", "c1"]], rtol=1e-4)


def test_a_backtest_knows_nothing_of_the_rows_after_its_origin(frame, fit):
    changed = frame[:16].copy()
    changed.iloc[-1] *= 1.5
    other = stacjax.fit_table(changed, 6, config=BRIEF)
    for ours, theirs in zip(fit.folds[:-1], other.folds[:-1], strict=True):
        np.testing.assert_array_equal(ours.forecasts, theirs.forecasts)
    np.testing.assert_array_equal(fit._ahead("stacjax", 4), other._ahead("stacjax", 4))


def test_a_column_that_starts_late_leaves_the_others_intervals_alone(frame, fit):
    table = frame[:16].assign(c0=(frame["c0"] + 1e4)[13:16])
    widths = stacjax.fit_table(table, 6, level=90, config=BRIEF).intervals.half_widths
    assert widths[:, 5:].mean() < 1.3 * fit.intervals.half_widths[:, 5:].mean()


@pytest.mark.slow  # Its backtest reaches further back, so the networks compile again.
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_table_that_is_flat_or_empty_in_its_backtest_stays_finite(frame, value):
    table = frame[:16].copy()
    table.iloc[8:15] = value
    table.iloc[-1, 1:] = value
    assert np.isfinite(stacjax.forecast_table(table, 6, level=80, config=BRIEF)).all(axis=None)
    flat = stacjax.forecast_table(np.ones((16, 84)), 6, level=80, config=BRIEF)
    assert (flat == 1).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 16}, "largest horizon is 15"),
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 2.5}, "whole number"),
        ({"level": 0.9}, "such as 90"),
        ({"targets": "snow"}, "no column snow"),
        ({"level": 90, "targets": ["c1", "c1_lo90"]}, "an interval would take that name"),
    ],
)
def test_bad_settings(frame, options, message):
    with pytest.raises(stacjax.InputError, match=message):
        stacjax.forecast_table(frame[:16].assign(c1_lo90=1), **{"horizon": 6} | options)


def test_the_command(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = frame[:16].assign(site="north")
    table.iloc[[0, 3, 15], 5] = np.nan
    table.to_csv("in.csv")
    main(["series", "in.csv", "--out", "out.csv", "--level", "90", *OPTIONS])
    said = capsys.readouterr().out
    for fact in (
        "16 times x 84 variables",
        "text: site",
        "3 empty cell",
        "ridge",
        "last value",
        "Take them as rough",
    ):
        assert fact in said
    written = pd.read_csv("out.csv", index_col=0, parse_dates=True)
    assert list(written)[:4] == ["'=1+1", "'=1+1_lo90", "'=1+1_hi90", "<b>$x$"]
    assert written.index.tolist() == frame.index[16:].tolist()
    np.testing.assert_allclose(written, stacjax.forecast_table(table, 6, level=90, config=BRIEF))
    assert imread("out.png").std() > 0

    main(["series", "in.csv", "--out", "out.csv", "--targets", "c1", *OPTIONS])
    assert list(pd.read_csv("out.csv")) == ["date", "c1"]
    (tmp_path / "mine.png").write_text("mine")
    (tmp_path / "other.csv").write_text("mine")
    (tmp_path / "out.tsv").write_text("mine")
    for out in ("in.csv", "out.tsv", "mine.csv", "other.csv", "out.xlsx"):
        with pytest.raises(SystemExit, match="--out"):
            main(["series", "in.csv", "--out", out, *OPTIONS])
    assert (tmp_path / "other.csv").read_text() == (tmp_path / "mine.png").read_text() == "mine"
