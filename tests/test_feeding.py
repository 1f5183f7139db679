import jax
import numpy as np
import pytest
import xarray as xr

import stacjax


def test_streaming_trains_and_scores_as_memory_does(
    trained, waves, settings, tmp_path, monkeypatch, capsys
):
    expected = trained[0].evaluate(waves())
    monkeypatch.setenv("STACJAX_MEMORY_GB", "0")
    monkeypatch.setenv("STACJAX_SCRATCH", str(tmp_path / "scratch"))
    model = stacjax.fit(waves(), out=tmp_path / "run", tensorboard=True, **settings)
    assert "read window by window" in capsys.readouterr().out
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-3), model.params, trained[0].params
    )
    xr.testing.assert_allclose(model.evaluate(waves()), expected, rtol=1e-3)
    assert not any((tmp_path / "scratch").iterdir())
    (events,) = (tmp_path / "run/tensorboard").iterdir()
    assert events.read_bytes().count(b"validation") == len(model.log)


def test_a_step_that_cannot_fit_is_refused_before_anything_is_read():
    huge = np.broadcast_to(np.float32(0), (400, 20_000, 30_000))
    with pytest.raises(stacjax.InputError, match=r"needs over .* GB.*--data\.coarsen-to"):
        stacjax.fit(xr.DataArray(huge, dims=("time", "y", "x")))
