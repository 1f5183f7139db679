"""Seeded random grids, axis orders, lengths and gaps, in memory and in a scratch file."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stacjax import DataConfig
from stacjax.data.read.reading import read_record
from stacjax.data.statistics import Statistics
from stacjax.data.store import DiskFrames


@pytest.fixture(params=range(24))
def case(request, monkeypatch, tmp_path):
    """A plain dataset with gaps, and the same as shuffled, overlapping, rearranged files."""
    rng = np.random.default_rng(request.param)
    monkeypatch.setattr("stacjax.data.read.averaging._VALUES_A_READ", int(10 ** rng.uniform(1, 5)))
    monkeypatch.setattr("stacjax.data.store._VALUES_A_BLOCK", int(10 ** rng.uniform(1, 5)))
    if request.param % 2:
        monkeypatch.setenv("STACJAX_MEMORY_GB", "0")
        monkeypatch.setenv("STACJAX_SCRATCH", str(tmp_path))
    highs = {"member": 4, "time": 90, "lat": 12, "lon": 12, "level": 3}
    sizes = {dim: rng.integers(30 if dim == "time" else 2, high) for dim, high in highs.items()}
    coords = {dim: 5.0 * np.arange(size) for dim, size in sizes.items()}
    coords["time"] = pd.date_range("2001-01-01", periods=sizes["time"], freq="6h")
    fields = rng.normal(size=(2, *sizes.values())).astype("f")
    fields[rng.random(fields.shape) < 0.02] = np.nan
    plain = xr.Dataset({"u": (list(sizes), fields[0]), "v": (list(sizes), fields[1])}, coords)
    plain = plain.drop_isel(time=rng.choice(sizes["time"], rng.integers(4), replace=False))
    cut = rng.integers(5, 20)
    files = [plain.isel(time=slice(cut + 2)), plain.isel(time=slice(cut, None))]
    files = [file.transpose(*rng.permutation(list(sizes))) for file in files]
    files[1] = files[1].isel({dim: slice(None, None, -1) for dim in ("lat", "time", "level")})
    return plain, files, request.param % 2


def channels(dataset):
    return np.concatenate([dataset["u"], dataset["v"]], -1)


def test_any_arrangement_reads_as_the_plain_one_and_is_labelled_back(case):
    plain, files, on_disk = case
    record = read_record(files)
    assert isinstance(record.frames, DiskFrames) == on_disk
    np.testing.assert_array_equal(record.values, channels(plain))
    labelled = record.label(record.values, record.times).drop_vars("lead_time")
    xr.testing.assert_equal(labelled, plain.transpose(*files[0]["u"].dims))


def test_windows_are_exactly_the_unbroken_runs(case):
    plain, files, _ = case
    times, members = plain.indexes["time"], plain.sizes["member"]
    whole = [t for t in range(len(times) - 4) if times[t + 4] - times[t] == pd.Timedelta("24h")]
    expected = [member * len(times) + t for member in range(members) for t in whole]
    assert read_record(files).windows(2, 3).tolist() == expected


def test_daily_means_equal_xarrays_on_whole_days(case):
    plain, files, _ = case
    days = plain.resample(time="1D")
    whole = (plain["time"].resample(time="1D").count() == 4).values
    expected = channels(days.mean().isel(time=whole).transpose(*plain["u"].dims))
    np.testing.assert_allclose(read_record(files, every="1D").values, expected, atol=1e-6)


def test_the_training_anomalies_have_mean_0_and_size_1(case):
    record = read_record(case[1])
    scaler = Statistics.fit(record, record.usable, DataConfig()).scaler
    anomalies = scaler.to_anomalies(record.frames[:], record.phases)
    np.testing.assert_allclose(np.nanmean(anomalies, 0), 0, atol=1e-5)
    np.testing.assert_allclose(np.nanmean(anomalies**2, (0, 1, 2)), 1, atol=1e-4)
