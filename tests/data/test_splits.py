import numpy as np
import pytest
import xarray as xr

from stacjax import InputError
from stacjax.data.read.reading import read_record
from stacjax.data.splits import split_record

SHARES = (0.7, 0.1, 0.2)


def clips():
    values = np.random.default_rng(0).random((6, 53, 4, 4))
    return read_record(xr.DataArray(values, dims=("clip", "time", "y", "x")))


def frame_counts(parts):
    return [int(part.frames.sum()) for part in parts]


def test_a_window_belongs_to_the_split_that_holds_its_targets(waves):
    parts = split_record(read_record(waves(730)), SHARES, 5, 10)
    assert frame_counts(parts) == [511, 73, 146]
    assert [(p.windows[0], p.windows[-1]) for p in parts] == [(0, 496), (506, 569), (579, 715)]


@pytest.mark.parametrize(
    ("frames", "counts"), [(40, [20, 10, 10]), (30, [20, 0, 10]), (25, [15, 0, 10])]
)
def test_held_out_parts_grow_to_a_horizon_and_validation_goes_first(waves, frames, counts):
    assert frame_counts(split_record(read_record(waves(frames)), SHARES, 5, 10)) == counts


def test_too_few_frames_gives_the_counts_and_what_would_fit(waves):
    with pytest.raises(InputError, match=r"has 12 frames .* need 25 .* lower --horizon to 3"):
        split_record(read_record(waves(12)), SHARES, 5, 10)


def test_split_by_dates(waves):
    parts = split_record(read_record(waves(91)), ("2020-02", "2020-03-11"), 2, 2)
    assert frame_counts(parts) == [31, 39, 21]


def test_clips_split_whole_and_no_window_spans_two():
    parts = split_record(clips(), SHARES, 10, 10)
    assert [len(part.windows) for part in parts] == [136, 34, 34]
    assert all((part.windows % 53 <= 33).all() for part in parts)
    listed = split_record(clips(), ("1,2,5", 0.0, "3,4"), 10, 10)
    assert [np.flatnonzero(p.frames.any(1)).tolist() for p in listed] == [[1, 2, 5], [0], [3, 4]]


def test_ensemble_members_share_their_weather_so_they_split_by_time(waves):
    parts = split_record(read_record(waves(100).expand_dims(number=4)), SHARES, 2, 2)
    assert parts.test.frames.sum(1).tolist() == [20] * 4


@pytest.mark.parametrize(
    "split", [(0.7, 0.2, 0.2), (1.0,), ("soon", "later"), (0.8, 0.2), (1.2, -0.2, 0)]
)
def test_a_split_that_makes_no_sense_is_refused(waves, split):
    with pytest.raises(InputError, match="Cannot split"):
        split_record(read_record(waves()), split, 2, 2)
