import pytest

import stacjax
from stacjax import TrainingConfig
from stacjax.fields.sizing import WindowCost, settle


def settled(frame=(25, 53, 1), windows=10**5, devices=1, **given):
    cost = WindowCost.of(stacjax.STAC(stacjax.ModelConfig(), 10), 5, frame)
    config = settle(TrainingConfig(**given), cost, windows, devices)
    return config.batch, config.learning_rate


@pytest.fixture
def gigabytes(accelerator, monkeypatch):
    """Accelerators of 80 GB, until it is called with another size."""

    def have(size):
        monkeypatch.setattr("stacjax.fields.sizing.device_memory", lambda: int(size * 1e9))

    accelerator()
    have(80)
    return have


def test_a_cpu_keeps_its_batch_and_rate():
    assert settled(devices=16) == (4, 0.005)
    assert settled(batch=64) == (64, 0.005)


def test_the_batch_grows_with_the_accelerators(gigabytes):
    assert [settled(devices=n)[0] for n in (1, 3, 8, 64, 1024)] == [64, 192, 512, 512, 512]


def test_few_windows_keep_the_batch_small(gigabytes):
    assert settled(windows=497, devices=4) == (16, 0.01)
    assert settled(windows=497, devices=3)[0] == 15
    assert settled(windows=10) == (4, 0.005)


def test_large_frames_and_little_memory_keep_the_batch_small(gigabytes):
    assert [settled(frame)[0] for frame in ((180, 360, 1), (721, 1440, 1))] == [32, 2]
    gigabytes(2)
    assert [settled(frame)[0] for frame in ((180, 360, 1), (721, 1440, 1))] == [8, 1]


def test_the_rate_of_a_network_with_wide_layers_does_not_grow(gigabytes):
    assert settled((180, 360, 1))[1] == 0.005


def test_explicit_values_stand(gigabytes):
    assert settled(batch=9) == (9, 0.0075)
    assert settled(learning_rate=0) == (64, 0)
