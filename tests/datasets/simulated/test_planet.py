import jax
import jax.numpy as jnp
import numpy as np

from stacjax import simulate_planet
from stacjax.datasets.simulated.planet import wind


def test_wind_has_no_divergence():
    rng, spacing = np.random.default_rng(0), 0.005
    lat, lon = np.arange(0.3, 0.9, spacing), np.arange(0, 1, spacing)
    eddies = jnp.asarray(rng.normal(size=(4, 6)) + 1j * rng.normal(size=(4, 6)))
    north, east = map(np.asarray, jax.jit(wind)(eddies, jnp.asarray(lat), jnp.asarray(lon)))
    cosine = np.cos(lat)[:, None]
    meridional = np.gradient(north * cosine, spacing, axis=0)[1:-1, 1:-1]
    zonal = np.gradient(east * cosine, spacing, axis=1)[1:-1, 1:-1]
    assert np.abs(meridional + zonal).max() < 0.01 * np.abs(zonal).max()


def test_planet_is_seeded_and_has_opposite_seasons_and_weather():
    first, again, other = (
        simulate_planet(365, 8, 16, s)["simulated_temperature"] for s in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)
    warming = (
        first.sel(time="2001-07").mean("time") - first.sel(time="2001-01").mean("time")
    ).mean("lon")
    assert warming[-2] > 10 > -10 > warming[1]
    assert first.diff("time").std() > 0.3
