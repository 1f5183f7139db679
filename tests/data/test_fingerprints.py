import numpy as np
import xarray as xr

from stacjax import DataConfig
from stacjax.data.fingerprints import Fingerprints
from stacjax.data.read.reading import read_record
from stacjax.data.splits import split_record
from stacjax.data.statistics import Statistics


def recogniser(data):
    """Which frames of other data a model fitted on this would leave out."""
    record = read_record(data)
    parts = split_record(record, (0.7, 0.1, 0.2), 2, 2)
    statistics = Statistics.fit(record, parts.train.frames, DataConfig())
    seen = Fingerprints.of(record, parts, statistics)
    return lambda other: seen.within(read_record(other), statistics)


def test_dates_are_recognised_in_any_calendar_and_gaps_are_unseen(waves):
    data = waves(120, start="2021-01-01")
    within = recogniser(data.drop_isel(time=range(30, 50)))
    expected = [True] * 30 + [False] * 20 + [True] * 50 + [False] * 20
    for other in (data + 1, data.convert_calendar("noleap"), data.drop_vars("time")):
        assert within(other)[0].tolist() == expected
    assert not within(waves(start="2020-01-01")).any()


def test_undated_clips_are_recognised_after_repacking_but_others_are_not():
    values = np.random.default_rng(0).random((2, 6, 20, 4, 4))
    clips, others = (xr.DataArray(v, dims=("clip", "time", "y", "x")) for v in values)
    within = recogniser(clips)
    for same in (clips, clips.round(4), clips.isel(time=slice(5, None))):
        assert within(same).mean(1).tolist() == [1] * 5 + [0]
    assert not within(others).any()


def test_periodic_data_keeps_its_test_frames():
    cycle = np.random.default_rng(0).random((10, 4, 4))
    data = xr.DataArray(np.tile(cycle, (10, 1, 1)), dims=("time", "y", "x"))
    assert recogniser(data)(data)[0].tolist() == [True] * 80 + [False] * 20
