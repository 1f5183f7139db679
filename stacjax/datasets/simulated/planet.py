"""A simulated planet: surface temperature with seasons, carried by an unsteady flow.

    dT/dt + u . grad T = (T_eq(place, season) - T) / tau(place)

The wind u is non-divergent: mid-latitude jets, and eddies that drift east while their amplitudes
wander at random. Continents follow the seasons more quickly and more strongly than the sea. The
solver is semi-Lagrangian on a grid of at least 64 rows. Time is in days, angles in radians.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from einops import reduce
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.recording import Fields, centres, labelled
from stacjax.errors import require_at_least

_STEPS_A_DAY, _SPIN_UP_DAYS, _LEAST_ROWS = 4, 60, 64
_METRES_A_SECOND = 6.371e6 / 86400  # In a radian a day.
_JET_SPEED = 0.35
_EDDY_SPEED = 0.07
_EDDY_DRIFT, _EDDY_MEMORY_DAYS = 0.15, 7.0
_ZONAL_WAVES, _MERIDIONAL_WAVES = np.arange(2, 8), np.arange(2, 6)


@cached
def simulate_planet(days: int = 2190, rows: int = 32, cols: int = 64, seed: int = 0) -> xr.Dataset:
    """Daily means of `simulated_temperature` on a global grid, from 1 January 2001."""
    rng = np.random.default_rng(seed)
    finer = -(-_LEAST_ROWS // rows)
    lat, lon = _centres(rows * finer, cols * finer)
    time = np.arange(-_SPIN_UP_DAYS, days)[:, None] + np.arange(_STEPS_A_DAY) / _STEPS_A_DAY
    eddies = _eddy_amplitudes(rng, time.ravel(), _STEPS_A_DAY)
    eddies = eddies.reshape(*time.shape, *eddies.shape[1:])
    means = _integrate(time, eddies, _continents(rng, lat, lon), lat, lon, finer)
    fields = {"temperature": (means[_SPIN_UP_DAYS:], "K")}
    planet = _on_the_globe("A simulated planet", fields, "D", *_centres(rows, cols))
    planet["simulated_temperature"].attrs["long_name"] = "Simulated surface temperature"
    return planet


@cached
def simulate_wind(hours: int = 2000, side: int = 32, seed: int = 0) -> xr.Dataset:
    """The planet's hourly surface wind, from 10 to 74 degrees north and 0 to 64 east.

    Friction slows the wind aloft and turns it to the left: more over land, and most at night.
    """
    require_at_least(1, hours=hours, side=side)
    rng, days = np.random.default_rng(seed), np.arange(hours) / 24
    lat, lon = (np.radians(edge + centres(side, 64)) for edge in (10, 0))
    eddies, land = _eddy_amplitudes(rng, days, 24), _continents(rng, 3 * lat, 3 * lon)
    north, east = jax.vmap(wind, (0, None, None))(*map(jnp.asarray, (eddies, lat, lon)))
    aloft = _METRES_A_SECOND * (np.cos(lat)[:, None] * np.asarray(east) + 1j * np.asarray(north))
    friction = 0.2 + land * (0.5 + 0.25 * np.cos(2 * np.pi * days[:, None, None] + lon))
    surface = (aloft * np.exp(friction * (-1 + 0.6j))).astype(np.complex64)
    fields = {"u": (surface.real, "m/s"), "v": (surface.imag, "m/s")}
    return _on_the_globe("A simulated planet's wind", fields, "h", lat, lon)


def _on_the_globe(
    title: str, fields: Fields, step: str, lat: np.ndarray, lon: np.ndarray
) -> xr.Dataset:
    """Fields by time, latitude and longitude, dated from 1 January 2001."""
    dataset = labelled(title, fields, dims=("time", "lat", "lon"))
    return dataset.assign_coords(
        time=pd.date_range("2001-01-01", periods=dataset.sizes["time"], freq=step),
        lat=("lat", np.degrees(lat).round(8), {"units": "degrees_north"}),
        lon=("lon", np.degrees(lon).round(8), {"units": "degrees_east"}),
    )


def _centres(rows: int, cols: int) -> tuple[np.ndarray, np.ndarray]:
    return np.pi * (centres(rows, 1) - 0.5), 2 * np.pi * (np.arange(cols) + 0.5) / cols


def _eddy_amplitudes(rng: np.random.Generator, time: np.ndarray, daily: int) -> np.ndarray:
    """Smoothed complex noise for each wave, turning as the wave drifts east."""
    shape = (len(time), len(_MERIDIONAL_WAVES), len(_ZONAL_WAVES))
    noise = np.fft.fft(rng.normal(size=shape) + 1j * rng.normal(size=shape), axis=0)
    frequency = 2 * np.pi * np.fft.fftfreq(len(time), 1 / daily)
    gain = np.exp(-((frequency * _EDDY_MEMORY_DAYS) ** 2) / 4)
    amplitudes = np.fft.ifft(noise * (gain / np.mean(gain**2) ** 0.5)[:, None, None], axis=0)
    drift = np.exp(-1j * _EDDY_DRIFT * time[:, None, None] * _ZONAL_WAVES)
    wavenumber = np.hypot(_MERIDIONAL_WAVES[:, None], _ZONAL_WAVES)
    return _EDDY_SPEED * amplitudes * drift / wavenumber / np.sqrt(wavenumber.size / 2)


def _continents(rng: np.random.Generator, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The share of land in each cell, from a few random long waves."""
    height = sum(
        np.outer(np.cos(n * lat + rng.uniform(0, 7)), np.cos(m * lon + rng.uniform(0, 7)))
        for m in range(1, 4)
        for n in range(1, 4)
    )
    return (1 + np.tanh(3 * (height * np.cos(lat)[:, None] - 0.4))) / 2


def wind(
    eddies: Array, lat: Float[Array, " rows"], lon: Float[Array, " cols"]
) -> tuple[Float[Array, "rows cols"], Float[Array, "rows cols"]]:
    """d(latitude)/dt and d(longitude)/dt, from the eddies' stream function and the jets."""

    def stream(lat: Array, lon: Array) -> Array:
        waves = jnp.sin((lat[:, None] + jnp.pi / 2) * _MERIDIONAL_WAVES[None])
        across = waves * jnp.cos(lat)[:, None] ** 2
        return across @ (eddies @ jnp.exp(1j * _ZONAL_WAVES[:, None] * lon[None])).real

    by_lat = jax.jvp(lambda at: stream(at, lon), (lat,), (jnp.ones_like(lat),))[1]
    by_lon = jax.jvp(lambda at: stream(lat, at), (lon,), (jnp.ones_like(lon),))[1]
    jets = _JET_SPEED * (1.4 * jnp.sin(2 * lat) ** 2 - 0.4)  # Westerlies, and tropical easterlies.
    cosine = jnp.cos(lat)[:, None]
    return by_lon / cosine, jets[:, None] - by_lat / cosine


@partial(jax.jit, static_argnums=5)
def _integrate(
    time: Array, eddies: Array, land: Array, lat: Array, lon: Array, finer: int
) -> Array:
    rows, cols = land.shape
    row, col = jnp.indices(land.shape)
    sine = jnp.sin(lat)[:, None]
    relaxed = 1 - jnp.exp(-(1 / 20 + land / 12) / _STEPS_A_DAY)

    def equilibrium(day: Array) -> Array:
        summer = -jnp.cos(2 * jnp.pi * (day - 10) / 365.2425)
        return 302 - 50 * sine**2 + (8 + 16 * land) * sine * summer

    def step(field: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        north, east = wind(now[1], lat, lon)
        origin = [
            jnp.clip(row - north / _STEPS_A_DAY * rows / jnp.pi, 0, rows - 1),
            col - east / _STEPS_A_DAY * cols / (2 * jnp.pi),
        ]
        field = map_coordinates(field, origin, order=1, mode="wrap")
        field = field + relaxed * (equilibrium(now[0]) - field)
        return field, field

    def day(field: Array, today: tuple[Array, Array]) -> tuple[Array, Array]:
        field, fields = jax.lax.scan(step, field, today)
        return field, reduce(fields, "t (r i) (c j) -> r c", "mean", i=finer, j=finer)

    return jax.lax.scan(day, equilibrium(time[0, 0]), (time, eddies))[1]
