"""Three rising flows in a closed box of side 1. Each gives its fluid, from a random key."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from stacjax.datasets.simulated.incompressible import Box, Fluid, solve
from stacjax.datasets.simulated.recording import centres

_SIDE = 48
_Y, _X = np.meshgrid(centres(_SIDE, 1), centres(_SIDE, 1) - 0.5, indexing="ij")


def air_dancer(key: PRNGKeyArray, frames: int) -> Fluid:
    """A gusting jet of dyed air from a nozzle near the floor, which sways as it rises."""
    nozzle = ((np.abs(_X) < 0.05) & (np.abs(_Y - 0.12) < 0.04)).astype("f")
    gust, lean = (_wandering(part, 2.0) for part in jax.random.split(key))
    box = Box(1, 1, nozzle, viscosity=4e-4, diffusivity=6e-4)._replace(
        blowing=lambda time: 0.8 + 0.15 * gust(time) + 4 * _X[:1].clip(-0.05, 0.05) * lean(time),
        sources=lambda _, dye: 20 * nozzle[None] * (1 - dye) - 0.8 * dye,
    )
    return solve(box, jnp.zeros((1, _SIDE, _SIDE)), frames, 0.08, 5, skipped=40)


def lava_lamp(key: PRNGKeyArray, frames: int) -> Fluid:
    """Boussinesq convection in a tapering glass, heated at its foot and cooled at its top."""
    glass = (np.abs(_X) > 0.4 - 0.18 * _Y).astype("f")
    heater, cap = (_Y < 0.08) & (np.abs(_X) < 0.25), _Y > 0.94
    box = Box(1, 1, glass, viscosity=6e-4, diffusivity=3e-4, buoyancy=1.0)._replace(
        sources=lambda _, heat: 3 * (heater[None] * (1 - heat) - cap[None] * heat) - 0.15 * heat
    )
    start = jax.image.resize(jax.random.uniform(key, (1, 5, 5)), (1, _SIDE, _SIDE), "cubic")
    return solve(box, 0.2 * start, frames, 0.1, 4, skipped=40)


def fire(key: PRNGKeyArray, frames: int) -> Fluid:
    """Heat and fuel over a flickering burner. Fuel burns faster where it is hot."""
    flicker, sway = (_wandering(part, 3.0) for part in jax.random.split(key))

    def sources(time: Array, scalars: Array) -> Array:
        heat, fuel = scalars
        burner = jnp.exp(-(((_X - 0.06 * sway(time)) / 0.09) ** 2) - ((_Y - 0.06) / 0.04) ** 2)
        burning = 3 * fuel * jnp.exp(-0.3 / (0.2 + heat.clip(0)))
        return jnp.stack([3 * burning - 2 * heat, (4 + flicker(time)) * burner - burning])

    box = Box(1, 1, np.zeros_like(_X), 1e-3, 8e-4, buoyancy=2.0, sources=sources)
    return solve(box, jnp.zeros((2, _SIDE, _SIDE)), frames, 0.05, 4, skipped=40)


def _wandering(key: PRNGKeyArray, pace: float) -> Callable[[Array], Array]:
    """A smooth random function of time, of about unit size."""
    rates, phases = jax.random.uniform(key, (2, 3))
    return lambda time: jnp.sin(pace * (0.5 + rates) * time + 2 * jnp.pi * phases).sum() / 1.5
