"""Rain cells that drift with a sheared, turning wind, while each grows and dies."""

from functools import partial

import jax
import jax.numpy as jnp
import xarray as xr
from jaxtyping import Array, Float, PRNGKeyArray

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.recording import centres, integrate_frames, labelled
from stacjax.errors import require_at_least

_CELLS = 90
# In sides of the picture and in frames: 0.012 is 15 m/s, for 384 km and 5 minutes.
_WIND, _SHEAR, _REACH = 0.012, 0.008, 1.0


@cached
def simulate_rain(events: int = 400, frames: int = 49, side: int = 32, seed: int = 0) -> xr.Dataset:
    """Vertically integrated liquid, on SEVIR's scale of 0 to 255."""
    require_at_least(1, events=events, frames=frames, side=side)
    keys = jax.random.split(jax.random.key(seed), events)
    liquid = jax.lax.map(partial(_event, frames=frames, side=side), keys)
    return labelled("Simulated rain cells", {"vil": (liquid, "")})


def _event(key: PRNGKeyArray, frames: int, side: int) -> Float[Array, "frames side side"]:
    keys = jax.random.split(key, 3)
    wind, shear, turn = jax.random.normal(keys[0], (3, 2))
    gradient = jnp.array([[shear[0], shear[1] - turn[0]], [shear[1] + turn[0], -shear[0]]])
    strain = _SHEAR * gradient / 2
    start = jax.random.uniform(keys[1], (_CELLS, 2), minval=-_REACH, maxval=_REACH)
    peak, life, size, strength = jax.random.uniform(keys[2], (4, _CELLS))
    start = start - _WIND * wind[None] * frames / 2
    places = integrate_frames(
        lambda at: _WIND * wind[None] + at @ strain, start, frames, 1.0, steps=1
    )

    def picture(time: Array, place: Array) -> Array:
        vigour = jnp.exp(-(((time - (1.6 * peak - 0.3) * frames) / (10 + 20 * life)) ** 2))
        radius = (0.04 + 0.09 * size**2) * (0.6 + 0.4 * vigour)
        apart = (centres(side, 1) - 0.5)[None, None] - place.T[..., None]
        down, across = jnp.exp(-((apart / radius[None, :, None]) ** 2))
        return jnp.einsum("n,nr,nc->rc", vigour * (0.3 + 1.5 * strength**2), down, across)

    liquid = jax.vmap(picture)(jnp.arange(frames), places)
    return 255 * jnp.tanh(jnp.maximum(liquid - 0.03, 0))
