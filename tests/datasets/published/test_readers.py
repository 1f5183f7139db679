"""Each reader on small files that are generated in the real format."""

import shutil
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import stacjax
from stacjax import InputError
from stacjax.data.read.reading import read_record
from stacjax.datasets.published.sevir import read_catalog

RNG = np.random.default_rng(0)


def test_the_wake_is_cut_from_flat_lists(tmp_path):
    fields = RNG.normal(size=(2, 11, 3, 4, 5)).round(4)
    for name, snapshots in zip(("ux", "UY"), fields, strict=True):
        (tmp_path / name).mkdir()
        for number, snapshot in enumerate(snapshots, 1):
            np.savetxt(tmp_path / name / f"{name}{number}.txt", snapshot.ravel(), "%.7E")
    data, _ = stacjax.read_wake(tmp_path, cells=(5, 4, 3))
    np.testing.assert_allclose(data.to_dataarray(), fields[:, :, 1], rtol=1e-6)
    data, _ = stacjax.read_wake(tmp_path, ["uy"], (5, 4, 3), normal="y", plane=3)
    np.testing.assert_allclose(data["uy"], fields[1, :, :, 3], rtol=1e-6)
    with pytest.raises(InputError, match="holds 60 values, not 5 x 4 x 4"):
        read_record(stacjax.read_wake(tmp_path, cells=(5, 4, 4)).data)
    (tmp_path / "ux/ux11.txt").unlink()
    with pytest.raises(InputError, match="not have the same snapshots"):
        stacjax.read_wake(tmp_path, cells=(5, 4, 3))


@pytest.mark.parametrize(
    ("dates", "separator"),
    [("%Y-%m-%d %H:%M:%S", ","), ("%m/%d/%y %H:%M", ","), ("%d.%m.%Y %H:%M", ";")],
)
def test_sevir_keeps_whole_events_listed_once_and_splits_them_by_date(tmp_path, dates, separator):
    vil = RNG.integers(0, 255, (7, 6, 8, 49), np.uint8)
    (tmp_path / "data/vil/2019").mkdir(parents=True)
    with h5py.File(tmp_path / "data/vil/2019/a.h5", "w") as file:
        file["vil"] = vil
    days = ["2019-06-02", "2018-05-20", "2019-02-07", *4 * ["2018-01-01"]]
    catalog = {
        "id": list("abcddea"),
        "img_type": 6 * ["vil"] + ["ir069"],
        "file_name": "vil/2019/a.h5",
        "file_index": range(7),
        "time_utc": pd.to_datetime(days).strftime(dates),
        "pct_missing": [0, 0, 0, 0, 0, 0.2, 0],
    }
    pd.DataFrame(catalog).to_csv(tmp_path / "CATALOG.csv", sep=separator, index=False)
    data, split = stacjax.read_sevir(tmp_path)
    assert split == [[0], [1], [2]]
    np.testing.assert_array_equal(data["vil"], np.moveaxis(vil[[1, 2, 0]], -1, 1))
    assert read_record(data).windows(13, 12, stride=12)[:4].tolist() == [0, 12, 24, 49]


def test_the_real_sevir_catalog(real_data):
    rows = read_catalog(real_data / "other/sevir_catalog_resaved.csv")
    assert len(rows) == 851 - 326
    assert set(rows["part"]) == {1, 2}
    assert str(rows.set_index("id")["time_utc"]["S834603"]) == "2019-05-12 18:30:00+00:00"


def write_video(path, frames):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as video:
        stream = video.add_stream("ffv1", 25, width=16, height=12, pix_fmt="gray")
        for shade in frames:
            picture = av.VideoFrame.from_ndarray(np.full((12, 16), shade, np.uint8), "gray")
            video.mux(stream.encode(picture))
        video.mux(stream.encode())


def test_kth_is_split_by_person_and_holds_each_window_once(tmp_path):
    for person, frames in ((1, 250), (16, 40), (17, 31)):
        write_video(tmp_path / f"person{person:02}_boxing_d1_uncomp.avi", range(frames))
    data, split = stacjax.read_kth(tmp_path, side=8)
    assert split == [[0, 1], [2], [3]]
    record = read_record(data)
    firsts = record.frames[record.windows(10, 20)]
    assert firsts.shape[1:] == (8, 8, 1)
    np.testing.assert_allclose(firsts[:, 0, 0, 0], [*range(221), *range(11), 0, 1], atol=1e-3)


def test_the_real_kth_clip(real_data, tmp_path):
    pytest.importorskip("av")
    shutil.copy(real_data / "other/kth_handwaving.avi", tmp_path / "person01_handwaving_d1.avi")
    record = read_record(stacjax.read_kth(tmp_path).data)
    assert record.frames.shape[1:] == (128, 128, 1)
    assert len(record.windows(10, 20)) == 581 - 29


def test_frame_folders_are_read_in_the_order_of_their_numbers(tmp_path):
    for video, frame in np.ndindex(11, 12):
        (folder := tmp_path / "fire" / str(video)).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (6, 6), (video, frame, 9)).save(folder / f"{frame}.png")
    for folder in (tmp_path, tmp_path / "fire"):
        frames = stacjax.read_video_system(folder, "fire", side=4).data["frames"]
        np.testing.assert_allclose(frames[:, :, 0, 0, :2], np.moveaxis(np.indices((11, 12)), 0, -1))
    with pytest.raises(InputError, match="lava_lamp is not a folder"):
        stacjax.read_video_system(tmp_path, "lava_lamp")


def test_dino_is_turned_to_latitude_by_longitude_on_a_globe(tmp_path):
    fields = RNG.normal(size=(4, 5, 16, 8))
    names = [
        "shallow_water_test/traj_0000",
        *(f"shallow_water_train/traj_000{n}" for n in range(3)),
    ]
    for name, field in zip(names, fields, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["tasks/vorticity"], file["tasks/height"] = field, 2 * field
    data, split = stacjax.read_dino(tmp_path)
    assert split == [[1, 2], [3], [0]]
    np.testing.assert_allclose(data["vorticity"], fields.swapaxes(2, 3), rtol=1e-6)
    assert read_record(data).schema.grid.is_global


def write_fds(folder, times, values):
    """One mesh of 4 by 1 by 3 cells, with a slice of temperature at its nodes."""

    def fortran(content):
        return np.int32(len(content)).tobytes() + content + np.int32(len(content)).tobytes()

    folder.mkdir()
    axes = "".join(
        f"TRN{axis}\n0\n" + "".join(f"{n} {n}.0\n" for n in range(cells + 1)) + "\n"
        for axis, cells in zip("XYZ", (4, 1, 3), strict=True)
    )
    (folder / "a.smv").write_text(
        f"CHID\na\n\nGRID mesh\n4 1 3 0\n\nPDIM\n0 4 0 1 0 3 0 0 0\n\n{axes}"
        "OBST\n0\n\nVENT\n0 0\n\nCVENT\n0\n\n"
        "SLCF 1 # STRUCTURED & 0 4 0 0 0 3 ! 1 0\na.sf\nTEMPERATURE\ntemp\nC\n"
    )
    records = [name.ljust(30) for name in (b"TEMPERATURE", b"temp", b"C")]
    records.append(np.int32([0, 4, 0, 0, 0, 3]).tobytes())
    for time, frame in zip(times, values, strict=True):
        records += [np.float32(time).tobytes(), frame.astype("f").tobytes()]
    (folder / "a.sf").write_bytes(b"".join(map(fortran, records)))


def test_fds_runs_of_different_lengths_come_at_even_times(tmp_path):
    pytest.importorskip("fdsreader")
    times, cells = np.array([0, 1.02, 2.01, 3.04, 4]), np.arange(20).reshape(4, 5)
    write_fds(tmp_path / "fast", [0, 1.03, 2], cells + np.array([0, 1.03, 2])[:, None, None])
    write_fds(tmp_path / "slow", times, cells + times[:, None, None])
    (tmp_path / "slow/a.pickle").write_bytes(b"mine")
    field = stacjax.read_fds(tmp_path).data["temperature"]
    np.testing.assert_allclose(field[1], cells + np.arange(5)[:, None, None], atol=1e-5)
    assert field[0].notnull().all(["y", "x"]).values.tolist() == 3 * [True] + 2 * [False]
    assert [path.read_bytes() for path in tmp_path.rglob("*.pickle")] == [b"mine"]
    with pytest.raises(InputError, match="no slice of SOOT, only: TEMPERATURE"):
        stacjax.read_fds(tmp_path, ["soot"])


def test_the_real_fds_output(real_data, tmp_path):
    pytest.importorskip("fdsreader")
    zipfile.ZipFile(real_data / "other/fds_slice.zip").extractall(tmp_path)
    field = stacjax.read_fds(tmp_path).data["temperature"]
    assert (field.shape, field.attrs["units"]) == ((31, 20, 20), "C")
    assert field["time"].values.tolist() == list(range(31))
    assert field[-1, -1].mean() > field[-1, 0].mean() > 19


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_region_of_hourly_wind_is_kept_by_the_month(waves, tmp_path):
    field = waves(48, freq="h", start="2018-01-31")["t2m"].rename(lat="latitude", lon="longitude")
    winds = field.to_dataset(name="10m_u_component_of_wind").assign(
        {"10m_v_component_of_wind": -field}
    )
    winds.to_zarr(store := str(tmp_path / "era5.zarr"), zarr_format=2)
    files = stacjax.weatherbench2_wind(("2018-01", "2018-02"), (0, 40, 30, 90), tmp_path, store)
    expected = winds.sel(latitude=slice(0, 40), longitude=slice(30, 90)).to_dataarray()
    np.testing.assert_array_equal(read_record(files).frames, np.moveaxis(expected.values, 0, -1))
    with pytest.raises(InputError, match="covers 2018-01 to 2018-02, not 2018-03"):
        stacjax.weatherbench2_wind(("2018-02", "2018-03"), (0, 40, 30, 90), tmp_path, store)
