"""The wake of a cylinder in two dimensions. Lengths are in diameters."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.incompressible import Box, Fluid, at_centres, solve
from stacjax.datasets.simulated.recording import centres, labelled, resized
from stacjax.errors import require_at_least

INTERVAL = 0.4
_CELLS, _HEIGHT, _LENGTH, _UPSTREAM = 8, 8, 14, 4
_VISCOSITY, _SPIN_UP = 1 / 180, 100


def wake(speed: ArrayLike, frames: int) -> Fluid:
    """The flow in a channel 8 by 14, at a Reynolds number of 180 times the speed."""
    y, x = (centres(_CELLS * side, side) for side in (_HEIGHT, _LENGTH))
    radius = np.hypot(y[:, None] - _HEIGHT / 2, x[None] - _UPSTREAM)
    cylinder = np.clip((0.5 - radius) * _CELLS, 0, 1)
    box = Box(_HEIGHT, _LENGTH, cylinder, _VISCOSITY, inflow=speed)
    # A push at the start, for a symmetric wake is slow to break.
    box = box._replace(blowing=lambda time: 0.5 * (time < 2))
    return solve(box, jnp.zeros((0, *radius.shape)), frames, INTERVAL, 8, _SPIN_UP)


@cached
def simulate_wake(
    runs: int = 16, frames: int = 80, shape: tuple[int, int] = (32, 32), seed: int = 0
) -> xr.Dataset:
    """Both velocities in a square of 6 diameters behind the cylinder, at speeds of 0.6 to 1.4."""
    require_at_least(1, runs=runs, frames=frames, shape=min(shape))

    def run(speed: Array) -> Array:
        rows, cols = slice(_CELLS, 7 * _CELLS), slice(5 * _CELLS, 11 * _CELLS)
        return resized(jnp.stack(at_centres(wake(speed, frames)))[..., rows, cols], shape)

    u, v = jax.lax.map(run, np.random.default_rng(seed).uniform(0.6, 1.4, runs)).swapaxes(0, 1)
    return labelled(
        "A simulated cylinder wake",
        {"u": (u, ""), "v": (v, "")},
        time=INTERVAL * np.arange(frames),
        y=centres(shape[0], 6) - 3,
        x=centres(shape[1], 6) + 1,
    )
