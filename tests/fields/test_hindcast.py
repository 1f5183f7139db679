import numpy as np
import pytest
import xarray as xr

import stacjax
from stacjax.cli import main


@pytest.mark.parametrize("name", ["h.nc", "h.zarr"])
def test_hindcasts_are_the_forecasts_in_weatherbench_2s_layout(trained, waves, tmp_path, name):
    model, data = trained[0], waves().isel(lat=slice(None, None, -1))
    model.hindcast(data, tmp_path / name, horizon=2).close()
    with model.hindcast(data, tmp_path / name, stride=5) as hindcast:
        hindcast.load()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert hindcast["t2m"].dims == ("time", "prediction_timedelta", "longitude", "latitude")
    np.testing.assert_array_equal(hindcast["time"], data["time"][71::5])
    assert (hindcast["valid_time"] == hindcast["time"] + hindcast["prediction_timedelta"]).all()
    assert (hindcast["t2m"].units, hindcast["latitude"].units) == ("K", "degrees_north")
    single = model.forecast(data.isel(time=slice(77)))["t2m"].sortby("lat")
    np.testing.assert_allclose(hindcast["t2m"][1], single.transpose("time", "lon", "lat"), 1e-6)


def test_the_command_keeps_to_its_span_and_spares_other_files(trained, waves, tmp_path):
    waves().to_zarr(tmp_path / "air.zarr", consolidated=False)
    command = ["hindcast", str(trained[1]), str(tmp_path / "air.zarr"), "--end", "2020-01-05"]
    with pytest.raises(SystemExit, match="add --fitted"):
        main([*command, "--out", str(tmp_path / "h.nc")])
    with pytest.raises(SystemExit, match="is not a stacjax forecast"):
        main([*command, "--out", str(tmp_path / "air.zarr")])
    main([*command, "--fitted", "--out", str(tmp_path / "h.nc")])
    assert xr.load_dataset(tmp_path / "h.nc")["time"].dt.day.values.tolist() == [3, 4, 5]


def test_members_another_calendar_and_a_failure_half_way(trained, waves, tmp_path, monkeypatch):
    data = waves(5, start="2021-02-26").convert_calendar("noleap").expand_dims(member=[4, 7])
    hindcast = trained[0].hindcast(data, tmp_path / "h.zarr").load()
    assert hindcast["t2m"].dims[:3] == ("time", "prediction_timedelta", "member")
    assert hindcast["member"].values.tolist() == [4, 7]
    assert str(hindcast["valid_time"].values[0, 0]) == "2021-03-01 00:00:00"

    def failing(*_):
        yield from np.zeros((3, 4, 7, 12, 1))
        raise RuntimeError("The device is lost.")

    monkeypatch.setattr("stacjax.fields.hindcast._VALUES_A_WRITE", 1)
    monkeypatch.setattr(stacjax.Forecaster, "forecast_frames", failing)
    with pytest.raises(RuntimeError, match="is lost"):
        trained[0].hindcast(data, tmp_path / "h.zarr")
    assert [path.name for path in tmp_path.iterdir()] == ["h.zarr"]
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "h.zarr", decode_timedelta=True), hindcast)


def test_batches_and_blocks_that_do_not_divide_give_each_member_its_own_forecast(
    trained, waves, tmp_path, monkeypatch
):
    model, one = trained[0], waves(9, start="2021-01-01")
    data = xr.concat([one, one.roll(lon=3), one.roll(lon=7)], "member")
    data["t2m"][1, 4] = np.nan
    monkeypatch.setattr("stacjax.fields.predictor.Predictor.most_windows", lambda *_: 2)
    monkeypatch.setattr("stacjax.parallel.batching._FEW_VALUES", 3 * 4 * 7 * 12)
    monkeypatch.setattr("stacjax.fields.hindcast._VALUES_A_WRITE", 2 * 3 * 4 * 7 * 12)
    hindcast = (
        model.hindcast(data, tmp_path / "h.nc").load()["t2m"].transpose("time", "member", ...)
    )
    for start, member in np.ndindex(7, 3):
        if member == 1 and start in (2, 3, 4):
            assert hindcast[start, member].isnull().all()
            continue
        single = model.forecast(data.isel(member=member, time=slice(start + 3)))["t2m"]
        np.testing.assert_allclose(hindcast[start, member], single.transpose(..., "lat"), 1e-6)
    together = model.forecast(data)["t2m"].transpose("member", "time", "lon", "lat")
    np.testing.assert_allclose(hindcast[-1], together, 1e-6)


def test_a_failure_to_write_is_raised_and_leaves_no_file(trained, waves, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr("stacjax.fields.hindcast_file.rearrange", full)
    with pytest.raises(OSError, match="No space"):
        trained[0].hindcast(waves(), tmp_path / "h.nc")
    assert not list(tmp_path.iterdir())
