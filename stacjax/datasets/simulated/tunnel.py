"""A burning truck in a ventilated road tunnel, along its middle. Units are SI.

The heat release grows as t squared up to 20 MW. A constant eddy viscosity stands for all the
turbulence, so the flow is smoother and more predictable than a real fire's.
"""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.incompressible import Box, Fluid, solve
from stacjax.datasets.simulated.recording import centres, labelled, resized
from stacjax.errors import require_at_least

GROWTH_RATES = (2.9, 11.7, 46.9, 187.6)
"""In W/s^2: slow, medium, fast and ultra-fast."""

_HEIGHT, _WIDTH, _LENGTH = 5.0, 10.0, 50.0
_TRUCK_AT, _TRUCK_LENGTH, _TRUCK_HEIGHT, _FLAME_HEIGHT = 18.0, 4.6, 2.4, 1.0
_MOST_WATTS, _CONVECTED, _AIR_JOULES = 20e6, 0.7, 1206.0
_SOOT_MG_A_JOULE = 0.024 / 46  # Propane's yield, over its megajoules a kilogram.
_AMBIENT, _COOLING_SECONDS, _EDDY_VISCOSITY = 20.0, 60.0, 0.06


def fire(growth: ArrayLike, wind: ArrayLike, frames: int, rows: int = 16) -> Fluid:
    """Each second's warming and soot. The box goes on past the section, to keep its outlet away."""
    y, x = centres(rows, _HEIGHT)[:, None], centres(7 * rows, 7 / 6 * _LENGTH)[None]
    beside = np.abs(x - _TRUCK_AT) < _TRUCK_LENGTH / 2
    flame = beside & (y > _TRUCK_HEIGHT) & (y < _TRUCK_HEIGHT + _FLAME_HEIGHT)
    truck = (beside & (y < _TRUCK_HEIGHT)).astype("f")
    box = Box(_HEIGHT, 7 / 6 * _LENGTH, truck, _EDDY_VISCOSITY, _EDDY_VISCOSITY, wind)
    density = flame / (flame.sum() * np.prod(box.cell) * _WIDTH)

    def sources(time: Array, scalars: Array) -> Array:
        power = density * jnp.minimum(growth * time**2, _MOST_WATTS)
        heating = _CONVECTED * power / _AIR_JOULES - scalars[0] / _COOLING_SECONDS
        return jnp.stack([heating, _SOOT_MG_A_JOULE * power])

    box = box._replace(buoyancy=9.81 / (273.15 + _AMBIENT), sources=sources)
    return solve(box, jnp.zeros((2, *flame.shape)), frames, 1.0, rows)


@cached
def simulate_tunnel(
    runs: int = 20, frames: int = 400, shape: tuple[int, int] = (16, 96), seed: int = 0
) -> xr.Dataset:
    """Temperature and smoke from ignition. Runs take the growth rates in turn, in random winds."""
    require_at_least(1, runs=runs, frames=frames, shape=min(shape))
    rows = int(np.clip(shape[0], 16, 24))

    def run(case: tuple[Array, Array]) -> Array:
        return resized(fire(*case, frames, rows).scalars[..., : 6 * rows].clip(0), shape)

    winds = np.random.default_rng(seed).uniform(1.0, 2.0, runs)
    fields = jax.lax.map(run, (np.resize(GROWTH_RATES, runs), winds))
    return labelled(
        "A simulated tunnel fire",
        {"temperature": (_AMBIENT + fields[:, :, 0], "degC"), "smoke": (fields[:, :, 1], "mg/m3")},
        time=np.arange(1.0, frames + 1),
        y=centres(shape[0], _HEIGHT),
        x=centres(shape[1], _LENGTH),
    )
