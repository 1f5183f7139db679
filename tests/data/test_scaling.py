import numpy as np
import pandas as pd
import pytest

from stacjax.data.scaling import fit_scaler, means_persist
from stacjax.data.timeaxis import Times

RNG = np.random.default_rng(0)


def phases_of(frames, freq):
    return Times(pd.date_range("2001-01-01", periods=frames, freq=freq).values).phases()


def fit(frames, phases, **options):
    return fit_scaler(frames, phases, np.arange(len(frames)), **options)


@pytest.mark.parametrize(
    ("frames", "freq", "daily", "annual"),
    [
        (120, "1D", 0, 0),
        (330, "1D", 0, 0),
        (366, "1D", 0, 2),
        (1500, "6h", 2, 2),
        (20, "1h", 0, 0),
        (200, "1h", 4, 0),
        (25, "MS", 0, 2),
        (60, "YS", 0, 0),
    ],
)
def test_a_harmonic_is_fitted_only_if_it_is_covered_and_resolved(frames, freq, daily, annual):
    scaler = fit(RNG.normal(size=(frames, 1, 1, 1)), phases_of(frames, freq))
    assert scaler.describe() == f"mean, {daily} daily and {annual} annual harmonics"


def test_years_of_summers_do_not_cover_the_year():
    phases = phases_of(3000, "1D")
    summers = phases[(phases[:, 1] > 0.4) & (phases[:, 1] < 0.65)]
    assert not fit(RNG.normal(size=(len(summers), 1, 1, 1)), summers).harmonics.any()


def test_cycle_is_recovered_through_missing_values_and_extends_in_time():
    phases = phases_of(1100, "1D")
    cycle = (280 + 10 * np.cos(2 * np.pi * phases[:, 1] - 1))[:, None, None, None] * np.ones((3, 1))
    frames = cycle + RNG.normal(0, 0.1, cycle.shape)
    frames[::7, 0, 1], frames[:, 0, 2] = np.nan, np.nan
    normal = fit_scaler(frames, phases, np.arange(800)).climatology(phases[800:])
    np.testing.assert_allclose(normal[:, :, :2], cycle[800:, :, :2], atol=0.1)
    assert np.isnan(normal[:, :, 2]).all()


@pytest.mark.parametrize("cell_means", [True, False])
def test_large_offsets_and_constants_scale_cleanly(cell_means):
    phases, pressure = phases_of(400, "1D"), 101325 + RNG.normal(size=(400, 6, 6))
    frames = np.stack([pressure, np.full_like(pressure, 0.1)], -1).astype(np.float32)
    scaler = fit(frames, phases, cell_means=cell_means)
    anomalies = scaler.to_anomalies(frames, phases)
    assert scaler.scale == pytest.approx([1, 1], abs=0.02)
    assert anomalies.std((0, 1, 2)) == pytest.approx([1, 0], abs=1e-3)
    np.testing.assert_allclose(scaler.to_values(anomalies, phases), frames, rtol=1e-7)


def test_a_passing_storm_leaves_no_lasting_means_but_a_coast_does():
    storm = np.exp(-((np.arange(40) - np.arange(40)[:, None]) ** 2) / 9).reshape(40, 1, 40, 1)
    assert not means_persist(storm, np.arange(40))
    assert means_persist(storm + (np.arange(40) > 20)[:, None], np.arange(40))
