from functools import partial

import numpy as np
import pytest
import xarray as xr

import stacjax
from stacjax.data.read.reading import read_record


def test_a_simulation_is_seeded_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "stacjax.datasets.simulated.cache.user_cache_path", lambda *_, **__: tmp_path
    )
    rain = partial(stacjax.simulate_rain, frames=3, side=8)
    first = rain(2)
    (kept,) = (tmp_path / "simulated").iterdir()
    written = kept.stat().st_mtime_ns
    xr.testing.assert_identical(rain(events=2, seed=0), first)
    assert kept.stat().st_mtime_ns == written
    kept.write_bytes(b"damaged")
    xr.testing.assert_identical(rain(2), first)
    assert not rain(2, seed=1).equals(first)
    assert list(first) == ["simulated_vil"]


def test_an_unknown_system_is_refused():
    with pytest.raises(stacjax.InputError, match="Choose from: circular_motion"):
        stacjax.simulate_video("pendulum")


@pytest.mark.slow
def test_the_jet_keeps_its_mass_and_breaks_into_eddies():
    pytest.importorskip("dinosaur")
    jet = stacjax.simulate_shallow_water(1, frames=200, start=0).squeeze()
    assert read_record(jet).schema.grid.is_global
    weights = xr.DataArray(np.polynomial.legendre.leggauss(48)[1], dims="lat")
    depth = jet["simulated_height"].weighted(weights).mean(["lat", "lon"])
    np.testing.assert_allclose(depth, 10_000, atol=1)
    eddies = jet["simulated_vorticity"].std("lon").max("lat")
    assert eddies[-1] > 10 * eddies[10]
