import numpy as np
import pytest
import xarray as xr

import stacjax
from stacjax.fields.feeds import Stream, Strips
from stacjax.parallel.devices import Devices
from stacjax.runs.config import Task
from tests.helpers import trainer_for

TASK, BATCHES = Task(history=3, horizon=4), np.array([[5, 40, 11, 2, 33, 5], [1, 9, 8, 50, 7, 0]])


def two_variables(waves, offset=0.0, cycle=0.0, dtype="float32"):
    """With a missing cell, and a number of values that four devices do not divide."""
    t2m = waves(rows=7, cols=11, freq="6h")["t2m"].astype(float)
    t2m = t2m + offset + cycle * np.cos(2 * np.pi * t2m["time.hour"] / 24)
    return xr.Dataset({"t2m": t2m, "sea": t2m.where(t2m["lon"] > 0) / 2}).astype(dtype)


def assert_each_device_gets_its_windows(trainer, feed, tolerance):
    devices = trainer.devices

    def receive(arrays, sent):
        received = feed.receive(arrays, sent, 1)
        return received.anomalies, received.starts

    arrays = trainer.arrays._replace(anomalies=trainer.arrays.anomalies[:7])
    windows, starts = devices.map(receive)(devices.share(arrays), feed.send(BATCHES))
    np.testing.assert_array_equal(starts, [[1, 9], [8, 50], [7, 0], [0, 0]])
    expected = trainer.data.anomalies.images()[np.asarray(starts)[..., None] + np.arange(7)]
    np.testing.assert_allclose(np.reshape(windows, expected.shape), expected, 0, tolerance)


def test_strips_hold_the_record_once_and_give_whole_windows(waves, settings):
    trainer = trainer_for(two_variables(waves), TASK, settings["config"], Devices(4))
    feed = Strips(trainer.data.anomalies, 7, trainer.devices)
    held = [shard.data.size for shard in feed.send(BATCHES)["strips"].addressable_shards]
    assert held == 4 * [90 * -(-7 * 11 * 2 // 4)]
    assert_each_device_gets_its_windows(trainer, feed, tolerance=0)


@pytest.mark.parametrize(
    ("data", "on_devices"),
    [
        ({"offset": 1e5, "cycle": 10}, True),
        ({"cycle": 1e5}, False),
        ({"offset": 1e9, "dtype": "float64"}, False),
    ],
)
def test_a_stream_scales_its_windows_as_float64_does(waves, settings, data, on_devices):
    trainer = trainer_for(two_variables(waves, **data), TASK, settings["config"], Devices(4))
    feed = Stream(trainer.data.anomalies, 7, trainer.devices)
    assert bool(feed.send(BATCHES)["scaling"]) == on_devices
    assert_each_device_gets_its_windows(trainer, feed, tolerance=3e-6 * on_devices)


@pytest.mark.slow
def test_accelerators_that_hold_strips_train_as_one_that_holds_all(
    waves, settings, accelerator, monkeypatch, capsys
):
    accelerator()
    training = stacjax.TrainingConfig(precision="float32")
    config, logs = stacjax.Config(settings["config"].model, training=training), []
    for count in (1, 3):
        monkeypatch.setattr(Devices, "for_training", lambda _, count=count: Devices(count))
        model = stacjax.fit(waves(frames=300), history=3, horizon=4, steps=8, config=config)
        logs.append([row[name] for row in model.log[1:] for name in ("loss", "validation")])
        # Three devices would choose six, so they are given the batch that one chose.
        config = model.manifest.config
    assert (config.training.batch, config.training.learning_rate) == (8, 0.0071)
    assert "3 x cpu, float32, batch 8, learning rate 0.0071" in capsys.readouterr().out
    np.testing.assert_allclose(*logs, rtol=1e-4)


@pytest.mark.slow
def test_streaming_trains_and_scores_as_memory_does(
    trained, waves, settings, tmp_path, monkeypatch, capsys
):
    expected = trained[0].evaluate(waves())
    monkeypatch.setenv("STACJAX_MEMORY_GB", "0")
    monkeypatch.setenv("STACJAX_SCRATCH", str(tmp_path / "scratch"))
    model = stacjax.fit(waves(), out=tmp_path / "run", tensorboard=True, **settings)
    assert "read window by window" in capsys.readouterr().out
    for name in ("loss", "validation"):
        ours, theirs = ([row[name] for row in run.log[1:]] for run in (model, trained[0]))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    xr.testing.assert_allclose(model.evaluate(waves()), expected, rtol=1e-3)
    assert not any((tmp_path / "scratch").iterdir())
    (events,) = (tmp_path / "run/tensorboard").iterdir()
    assert events.read_bytes().count(b"validation") == len(model.log)


def test_a_step_that_cannot_fit_is_refused_before_anything_is_read():
    huge = np.broadcast_to(np.float32(0), (400, 20_000, 30_000))
    with pytest.raises(stacjax.InputError, match=r"needs over .* GB.*--data\.coarsen-to"):
        stacjax.fit(xr.DataArray(huge, dims=("time", "y", "x")))
