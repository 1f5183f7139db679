import numpy as np
import pytest
import xarray as xr

from stacjax import DataConfig, InputError
from stacjax.data.read.reading import read_record
from stacjax.data.read.sources import FORECAST_MARK


def assert_same(record, dataset, **tolerance):
    np.testing.assert_allclose(record.frames[..., 0], dataset["t2m"], **tolerance)
    np.testing.assert_array_equal(record.times.values, dataset["time"])


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_every_kind_of_source_gives_the_same_record(waves, tmp_path):
    data = waves(30)
    data.isel(time=slice(12, None)).to_netcdf(tmp_path / "a.nc")
    data.isel(time=slice(15), lat=slice(None, None, -1)).to_netcdf(tmp_path / "b.NC")
    for version in (2, 3):
        data.to_zarr(tmp_path / f"stores/{version}.zarr", zarr_format=version)
    files = [tmp_path / "a.nc", tmp_path / "b.NC"]
    stores = [tmp_path / "stores/2.zarr", f"file://{tmp_path}/stores/3.zarr"]
    for source in (data, data["t2m"], tmp_path, files, f"{tmp_path}/?.*", *stores):
        assert_same(read_record(source), data)


def test_unequal_repeats_are_refused_by_name(waves, tmp_path):
    waves(10).to_netcdf(tmp_path / "a.nc")
    (waves(20).isel(time=slice(8, None)) + 1).to_netcdf(tmp_path / "b.nc")
    with pytest.raises(InputError, match=r"a.nc and b.nc .* t2m for 2020-01-09"):
        read_record(tmp_path)


def test_variables_may_come_in_separate_files(waves):
    record = read_record([waves(10), waves(12).rename(t2m="d2m")])
    assert [variable.name for variable in record.schema.variables] == ["t2m", "d2m"]
    assert record.usable[0].tolist() == [True] * 10 + [False] * 2


def test_newer_era5_layouts_and_single_frames_give_the_plain_tensors(waves):
    data = waves(10)
    early = data["time"] < data["time"][6]
    by_version = xr.concat([data.where(early), data.where(~early)], "expver")
    renamed = data.assign_coords(expver=("time", ["0001"] * 10), number=0).rename(time="valid_time")
    frames = [data.isel(time=n).reset_coords("time") for n in range(10)]
    for layout in (by_version, renamed, frames, data.transpose("lon", "time", "lat")):
        assert_same(read_record(layout), data)


def test_every_averages_whole_periods_and_reports_the_rest(waves):
    data = waves(43, freq="6h", start="2020-01-01 12:00")
    record = read_record(data, every="1D")
    assert_same(record, data.resample(time="1D").mean().isel(time=slice(1, -1)), rtol=1e-6)
    assert "Left out 2 period(s)" in record.notes[0]


def test_no_window_crosses_a_gap_or_an_empty_frame(waves):
    data = waves(20)
    gappy = read_record(data.drop_isel(time=10))
    assert len(gappy.windows(2, 2)) == 13
    assert "1 gap(s), the first after 2020-01-10" in gappy.notes[0]
    assert len(read_record(data.where(data["time"] != data["time"][10])).windows(2, 2)) == 13


def test_levels_become_channels_and_members_trajectories(waves):
    data = waves(6).expand_dims(number=[0, 1, 2], level=[500, 850], axis=(1, 2)).copy(deep=True)
    data["t2m"] += data["level"] + data["number"]
    record = read_record(data)
    assert record.values.shape == (3, 6, 7, 12, 2)
    assert [name for name, _ in record.schema.outputs()] == ["t2m level=500", "t2m level=850"]
    flipped = data.isel(level=[1, 0])
    again = read_record(flipped, like=record.schema)
    np.testing.assert_array_equal(again.values, record.values)
    xr.testing.assert_equal(again.label(again.values, again.times).drop_vars("lead_time"), flipped)


def test_packed_files_with_different_scales_are_read_exactly(waves, tmp_path):
    data = waves(10)
    for name, frames, scale in (("a", slice(6), 0.001), ("b", slice(4, None), 0.003)):
        packing = {"dtype": "int16", "scale_factor": scale, "add_offset": 280, "_FillValue": -32767}
        data.isel(time=frames).to_netcdf(tmp_path / f"{name}.nc", encoding={"t2m": packing})
    record = read_record(tmp_path)
    assert_same(record, data, atol=0.0016)
    record.label(record.values + 1000, record.times).to_netcdf(tmp_path / "out.nc")
    np.testing.assert_array_equal(
        xr.load_dataset(tmp_path / "out.nc")["t2m"], record.frames[..., 0] + 1000
    )


def test_coarsening_to_the_papers_grid_conserves_the_area_mean(waves):
    data = waves(2, rows=181, cols=720).assign_coords(lat=np.linspace(90, -90, 181))
    fine, coarse = read_record(data), read_record(data, config=DataConfig(coarsen_to=(180, 360)))
    assert coarse.schema.grid.rows[:2] == (89.5, 88.5)
    assert coarse.schema.grid.is_global
    means = [
        np.average(r.frames[0, ..., 0].astype(float), weights=r.schema.grid.area())
        for r in (fine, coarse)
    ]
    assert means[1] == pytest.approx(means[0], abs=1e-4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.isel(time=0, drop=True), "no time axis"),
        (lambda d: d.isel(time=0), "single frame"),
        (lambda d: d.isel(time=[]), "no frames"),
        (lambda d: d.isel(lat=0), "no numeric variable over time and two grid axes"),
        (lambda d: d.assign(snow=d["t2m"] * np.nan), "snow .* is missing everywhere"),
        (lambda d: d.assign_coords(time=[0, 1, 2, 3.5, 4.5, 5.5]), "uneven.* 2 is followed by 3.5"),
        (lambda d: d.assign_coords(time=list("abcdef")), "only dates or only numbers"),
        (lambda d: d.to_dataframe(), "Cannot read a DataFrame"),
        (lambda d: [d, d.isel(lon=slice(6))], "has the grid 7 x 6"),
        (lambda d: [d, d.convert_calendar("noleap")], "calendar"),
        (lambda d: [d.expand_dims(number=n) for n in ([0, 1], [1, 0])], "members"),
        (lambda d: d.sel(lat=slice(50, 30)), "no cells along lat"),
    ],
)
def test_unusable_data_is_refused_with_its_cause(waves, spoil, message):
    with pytest.raises(InputError, match=message):
        read_record(spoil(waves(6)))


def test_data_larger_than_memory_is_refused_before_it_is_read():
    huge = xr.DataArray(
        np.broadcast_to(np.float32(0), (100_000, 2000, 2000)), dims=("time", "y", "x")
    )
    with pytest.raises(InputError, match=r"would take 1600.0 GB"):
        read_record(huge)


def test_variables_from_files_that_differ_are_labelled_on_one_grid(waves):
    data = waves(6)
    wind = data.rename(t2m="u", time="valid_time").isel(lat=slice(None, None, -1))
    wind = wind.assign_coords(lon=(wind["lon"] + 180) % 360 - 180, height=10).sortby("lon")
    record = read_record([data.assign_coords(height=2), wind])
    labelled = record.label(record.values, record.times).drop_vars("lead_time")
    xr.testing.assert_equal(labelled, data.assign(u=data["t2m"]))


def test_a_region_cut_across_zero_is_joined_up_and_labelled_as_it_came(waves):
    data = waves(4, cols=36)
    data = data.where((data["lon"] <= 20) | (data["lon"] >= 330), drop=True)
    record = read_record(data)
    assert record.schema.grid.cols == (330, 340, 350, 0, 10, 20)
    assert np.ptp(record.schema.grid.area(), axis=1).max() < 1e-6
    xr.testing.assert_equal(record.label(record.values, record.times).drop_vars("lead_time"), data)


def test_cell_bounds_and_saved_forecasts_are_not_data(waves, tmp_path):
    data = waves(6)
    edges = xr.DataArray(np.zeros((6, 7, 2)), dims=("time", "lat", "bnds"))
    data.assign(lat_bnds=edges).to_netcdf(tmp_path / "observed.nc")
    waves(3, start="2020-01-07").assign_attrs(history=FORECAST_MARK).to_netcdf(tmp_path / "f.nc")
    record = read_record(tmp_path)
    assert record.values.shape == (1, 6, 7, 12, 1)


def test_variables_at_different_steps_average_to_one(waves):
    hourly = waves(72, freq="1h")
    sparse = hourly.rename(t2m="u").isel(time=slice(None, None, 6))
    assert read_record([hourly, sparse], every="1D").usable.tolist() == [[True] * 3]


def bare(data, shift):
    lat, lon = (axis.variable for axis in xr.broadcast(data["lat"], data["lon"]))
    data = data.assign_coords(nav_lat=lat + shift, nav_lon=lon).drop_vars(["lat", "lon"])
    return data.rename(lat="y", lon="x")


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (lambda d, n: d.assign_coords(level=[500, 850][n]), "level 850, but 500"),
        (
            lambda d, n: d.assign_coords(time=("time", range(4), {"units": ["s", "h"][n]})),
            "1 h.* 1 s",
        ),
        (bare, "corners"),
    ],
)
def test_data_of_the_same_shape_but_another_meaning_is_refused(waves, version, message):
    schema = read_record(version(waves(4), 0)).schema
    assert read_record(version(waves(4), 0), like=schema).schema == schema
    with pytest.raises(InputError, match=message):
        read_record(version(waves(4), 1), like=schema)
