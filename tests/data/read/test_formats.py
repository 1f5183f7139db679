import sys

import av
import eccodes
import h5py
import numpy as np
import pytest
import xarray as xr
from PIL import Image

from stacjax import DataConfig, InputError
from stacjax.data.read.formats import FORMATS, Format
from stacjax.data.read.reading import read_record

CLIPS = np.random.default_rng(0).integers(0, 256, (3, 12, 8, 10, 3), np.uint8)
GREY = CLIPS[..., :1]


def values(data, **config):
    return read_record(data, config=DataConfig(**config)).values


@pytest.mark.parametrize(
    ("array", "axes", "expected"),
    [
        (GREY[0, ..., 0], None, GREY[:1]),
        (CLIPS[0], None, CLIPS[:1]),
        (CLIPS[0].transpose(0, 3, 1, 2), None, CLIPS[:1]),
        (CLIPS, None, CLIPS),
        (GREY[..., 0], "ntyx", GREY),
        (GREY[0, ..., 0], "ntyx", GREY[:1]),
        (GREY[..., 0].transpose(0, 3, 2, 1), "nxyt", GREY),
    ],
)
def test_bare_arrays(tmp_path, array, axes, expected):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", u=array, viscosity=0.1)
    with h5py.File(tmp_path / "a.H5", "w") as file:
        file["tasks/u"] = array
    for source in (array, *tmp_path.iterdir()):
        np.testing.assert_array_equal(values(source, axes=axes), expected)


@pytest.mark.parametrize("shape", [(9, 9, 30), (6, 30, 9, 9), (30, 2, 9, 3)])
def test_an_open_axis_order_is_asked_for(shape):
    with pytest.raises(InputError, match=r"leaves the order of its axes open.*--data\.axes"):
        values(np.zeros(shape))


def test_groups_and_files_are_trajectories_and_vectors_coordinates(tmp_path):
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        file["grid/t"], file["grid/x"] = np.arange(12) / 4, np.arange(10) * 2.0
        for number, clip in enumerate(CLIPS):
            file[f"{number}/u"], file[f"{number}/v"] = clip[..., 0], clip[..., 1]
            file[f"{number}/u"].attrs["units"] = "m/s"
    record = read_record(tmp_path / "runs.h5")
    np.testing.assert_array_equal(record.values, CLIPS[..., :2])
    assert [(v.name, v.units) for v in record.schema.variables] == [("u", "m/s"), ("v", "")]
    assert (record.schema.step.size, record.schema.grid.cols[-1]) == (0.25, 18)

    for number, clip in enumerate(CLIPS):
        np.save(tmp_path / f"run{number}.npy", clip[number:])
    record = read_record(tmp_path / "*.npy")
    assert record.usable.sum(1).tolist() == [12, 11, 10]
    np.testing.assert_array_equal(record.values[:, 2:], CLIPS[:, 2:])
    assert len(record.windows(2, 2)) == 9 + 8 + 7


def test_folders_of_numbered_images(tmp_path):
    for clip, frame in np.ndindex(CLIPS.shape[:2]):
        (tmp_path / str(clip)).mkdir(exist_ok=True)
        Image.fromarray(CLIPS[clip, frame]).save(tmp_path / f"{clip}/{frame}.png")
    np.testing.assert_array_equal(values(tmp_path), CLIPS)
    np.testing.assert_array_equal(values(tmp_path / "1/*.png"), CLIPS[1:2])
    (tmp_path / "1/5.png").rename(tmp_path / "2/preview.png")
    with pytest.raises(InputError, match=r"4\.png is followed by 6\.png"):
        values(tmp_path / "1")
    with pytest.raises(InputError, match=r"preview\.png are not numbered frames"):
        values(tmp_path / "2")


def test_dates_and_decimals_in_the_names_of_frames(tmp_path):
    days, times = ["20191230", "20191231", "20200101", "20200103"], ["0.0", "0.25", "0.5", "0.75"]
    for names, ticks in ((days, [0, 1, 2, 4]), (times, [0, 1, 2, 3])):
        (folder := tmp_path / names[0]).mkdir()
        for name, frame in zip(names, CLIPS[0], strict=False):
            Image.fromarray(frame).save(folder / f"r_{name}.png")
        record = read_record(folder)
        np.testing.assert_array_equal(record.values[0], CLIPS[0, :4])
        assert record.step_numbers.tolist() == ticks
    for camera, frame in np.ndindex(2, 3):
        Image.fromarray(CLIPS[0, 0]).save(tmp_path / f"cam{camera}_{frame}.png")
    with pytest.raises(InputError, match="not numbered frames of one series"):
        values(tmp_path)


def test_every_mark_of_a_missing_value(tmp_path):
    marked = np.where(GREY[0, ..., 0] < 30, -999, GREY[0, ..., 0].astype("f"))
    with h5py.File(tmp_path / "steps.h5", "w") as file:
        for step, frame in enumerate(marked):
            file[f"step_{step}/u"] = frame
            file[f"step_{step}/u"].attrs["_FillValue"] = -999
    array = xr.DataArray(marked, dims=("time", "y", "x"), name="u")
    array.where(marked > 0).to_netcdf(tmp_path / "nc.h5", encoding={"u": {"_FillValue": -999}})
    array.where(marked > 0, 9.969209968386869e36).to_netcdf(tmp_path / "undeclared.nc")
    first, *rest = map(Image.fromarray, marked)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, tiffinfo={42113: "-999"})
    for source in (np.ma.masked_equal(marked, -999), *tmp_path.iterdir()):
        np.testing.assert_array_equal(values(source)[0, ..., 0], array.where(marked > 0))


def test_dated_archives_follow_one_another(tmp_path):
    days = np.arange(24).astype("datetime64[D]").reshape(2, 12)
    for number in range(2):
        np.savez(tmp_path / f"{number}.npz", u=CLIPS[number], time=days[number])
    np.testing.assert_array_equal(values(tmp_path)[0], np.concatenate(CLIPS[:2]))


def test_a_deep_tiff_keeps_its_values(tmp_path):
    deep = GREY[0].astype(np.uint16) * 200
    first, *rest = (Image.fromarray(frame[..., 0]) for frame in deep)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    np.testing.assert_array_equal(values(tmp_path / "a.tif")[0], deep)


@pytest.mark.parametrize("clips", [CLIPS, GREY])
def test_videos(tmp_path, clips, monkeypatch):
    monkeypatch.setattr("stacjax.data.read.averaging._VALUES_A_READ", 1000)
    for number, clip in enumerate(clips):
        with av.open(tmp_path / f"{number}.avi", "w") as video:
            stream = video.add_stream("ffv1", 25, width=10, height=8, pix_fmt="bgr0")
            for frame in np.broadcast_to(clip, CLIPS[0].shape).copy():
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            video.mux(stream.encode())
    np.testing.assert_array_equal(values(tmp_path), clips)


@pytest.mark.parametrize("steps", [1, 3])
def test_grib_by_valid_time_leaving_its_folder_alone(waves, tmp_path, steps):
    data = waves(6, rows=31, cols=16)
    with (tmp_path / "download").open("wb") as file:
        for day, frame in enumerate(data["t2m"].values):
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            when = {"dataDate": 20200101 + day - day % steps, "step": 24 * (day % steps)}
            eccodes.codes_set_key_vals(message, when | {"dataTime": 0, "bitsPerValue": 24})
            eccodes.codes_set_values(message, frame.ravel().astype(float))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    record = read_record(tmp_path / "download")
    np.testing.assert_allclose(record.frames[..., 0], data["t2m"], atol=1e-3)
    np.testing.assert_array_equal(record.times.values, data["time"])
    assert [path.name for path in tmp_path.iterdir()] == ["download"]


def test_months_since_are_calendar_months(waves, tmp_path):
    time = ("time", np.arange(14) + 0.5, {"units": "months since 1960-01-01"})
    waves(14).assign_coords(time=time).to_netcdf(tmp_path / "a.nc")
    record = read_record(tmp_path / "a.nc")
    assert (str(record.schema.step), record.times.label(-1)) == ("1 month", "1961-02-01")


@pytest.mark.parametrize("suffix", ["nc", "grib", "h5", "npy", "npz", "avi", "png"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"bad.{suffix}").write_text("not what it says")
    with pytest.raises(InputError, match=f"bad.{suffix}"):
        values(tmp_path)


def test_an_archive_and_a_missing_extra_say_what_to_do(tmp_path, monkeypatch):
    (tmp_path / "a.nc").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="Unpack it"):
        values(tmp_path / "a.nc")
    (tmp_path / "a.grib").touch()
    monkeypatch.setitem(sys.modules, "cfgrib", None)
    with pytest.raises(InputError, match=r'pip install -e ".\[grib\]"'):
        values(tmp_path / "a.grib")


def test_a_span_a_region_and_levels(waves):
    data = xr.concat([waves(70) + n for n in range(3)], xr.Variable("level", [500, 700, 850]))
    config = DataConfig("2020-01-20", "2020-02", region=(40, -20, -60, 30), levels=(850, 500))
    record = read_record(data, config=config)
    expected = data["t2m"].sel(time=slice("2020-01-20", "2020-02"), lat=slice(-20, 40))
    expected = expected.sel(lon=[300, 330, 0, 30], level=[500, 850]).transpose(..., "level")
    np.testing.assert_array_equal(record.values[0], expected)
    later = read_record(data, config=config, like=record.schema)
    assert later.values.shape == (1, 70, 4, 4, 2)
    for wrong, message in [
        ({"levels": (925,)}, "no level 925. It has: 500, 700, 850"),
        ({"region": (70, 80, 0, 10)}, "holds no cell"),
        ({"start": "2021"}, "runs from 2020-01-01 to 2020-03-10"),
        ({"end": "soon"}, "such as 2020-01-01"),
    ]:
        with pytest.raises(InputError, match=message):
            values(data, **wrong)


def test_a_zarr_stores_variables_always_come_in_one_order(waves, tmp_path):
    data = xr.Dataset(dict.fromkeys("uvwabc", waves(3)["t2m"]))
    data.to_zarr(tmp_path / "a.zarr", consolidated=False)
    assert [v.name for v in read_record(tmp_path / "a.zarr").schema.variables] == list("abcuvw")


def test_a_new_format_needs_only_a_reader_and_a_row(waves, tmp_path):
    data = waves(3)

    def open_text(path, axes):
        return [data.isel(time=[int(path.read_text())])]

    for day in range(3):
        (tmp_path / f"{day}.DAY").write_text(str(day))
    FORMATS.append(Format("day", (".day",), open_text))
    try:
        np.testing.assert_array_equal(values(tmp_path)[0, ..., 0], data["t2m"])
        (tmp_path / "1.DAY").write_text("soon")
        with pytest.raises(InputError, match=r"Cannot read .*1\.DAY"):
            values(tmp_path)
    finally:
        FORMATS.pop()


def test_an_hdf5_file_is_closed_after_reading(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["u"] = CLIPS[0]
    record = read_record(tmp_path / "a.h5")
    h5py.File(tmp_path / "a.h5", "w").close()  # HDF5 refuses to overwrite an open file.
    np.testing.assert_array_equal(record.label(record.values, record.times)["u"], CLIPS[0])
