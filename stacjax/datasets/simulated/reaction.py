"""The Gray-Scott reaction on a periodic square, in the regime of travelling waves.

du/dt = D_u lap u - u v^2 + F (1 - u),    dv/dt = D_v lap v + u v^2 - (F + k) v
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from stacjax.datasets.simulated.recording import integrate_frames

_SIDE, _FEED, _KILL, _DIFFUSION_U, _DIFFUSION_V = 48, 0.022, 0.051, 0.16, 0.08


def gray_scott(key: PRNGKeyArray, frames: int) -> Float[Array, "frames 2 rows cols"]:
    """The two concentrations, some time after v is sown in random patches."""

    def slope(state: Array) -> Array:
        around = sum(jnp.roll(state, shift, axis) for shift in (-1, 1) for axis in (1, 2))
        (u, v), (spread_u, spread_v) = state, around - 4 * state
        du = _DIFFUSION_U * spread_u - u * v**2 + _FEED * (1 - u)
        return jnp.stack([du, _DIFFUSION_V * spread_v + u * v**2 - (_FEED + _KILL) * v])

    sown = jax.image.resize(jax.random.normal(key, (8, 8)), (_SIDE, _SIDE), "cubic")
    sown = sown > jnp.quantile(sown, 0.92)
    return integrate_frames(
        slope, jnp.stack([1 - 0.5 * sown, 0.25 * sown]), frames, 8.0, 6, skipped=20
    )
