"""Colour videos of nine dynamical systems."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, PRNGKeyArray
from matplotlib import colormaps

from stacjax.datasets.simulated import plumes
from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.mechanics import LINKAGES
from stacjax.datasets.simulated.reaction import gray_scott
from stacjax.datasets.simulated.recording import labelled, resized
from stacjax.datasets.simulated.render import draw
from stacjax.datasets.video_systems import VIDEO_SYSTEMS
from stacjax.errors import InputError, require_at_least

Video = Float[Array, "frames side side 3"]

_WALL, _STRING = np.array([215, 205, 192]), np.array([90, 90, 90])
_PAINTS = np.array([[30, 60, 170], [200, 50, 40]])
# For each system of fields: how to solve it, and the colours and the top of its scale.
_FIELDS = {
    "reaction_diffusion": (lambda *a: gray_scott(*a)[:, 1], "viridis", 0.45),
    "air_dancer": (lambda *a: plumes.air_dancer(*a).scalars[:, 0, ::-1], "Blues", 1.0),
    "lava_lamp": (lambda *a: plumes.lava_lamp(*a).scalars[:, 0, ::-1], "plasma", 0.8),
    "fire": (lambda *a: plumes.fire(*a).scalars[:, 0, ::-1], "inferno", 0.9),
}


@cached
def simulate_video(
    system: str, clips: int = 200, frames: int = 60, side: int = 32, seed: int = 0
) -> xr.Dataset:
    """Clips from random starts, with values from 0 to 255. `system` is one of `VIDEO_SYSTEMS`."""
    require_at_least(1, clips=clips, frames=frames, side=side)
    if system not in VIDEO_SYSTEMS:
        raise InputError(f"There is no system {system}. Choose from: {', '.join(VIDEO_SYSTEMS)}.")
    film = _of_linkage if system in LINKAGES else _of_field
    keys = jax.random.split(jax.random.key(seed), clips)
    videos = jax.lax.map(partial(film, system, frames=frames, side=side), keys)
    return labelled(f"Simulated videos: {system.replace('_', ' ')}", {"frames": (videos, "")})


def _of_linkage(system: str, key: PRNGKeyArray, frames: int, side: int) -> Video:
    """Let go at up to 2 radians from straight down; without gravity, spun at 3 to 9 a second."""
    linkage = LINKAGES[system]
    links = len(linkage.lengths)
    angles, spins = jax.random.uniform(key, (2, links), minval=-1, maxval=1)
    start = (2 * angles, 0 * spins) if linkage.gravity else (jnp.pi * angles, 6 + 3 * spins)
    place, rate = (jnp.pad(part, (0, int(linkage.stiffness > 0))) for part in start)

    def picture(place: Array) -> Array:
        joints = linkage.joints(place)
        bars = jnp.stack([joints[:-1], joints[1:]], 1)
        if linkage.rods:
            return draw(bars, np.full(links, 0.1), _PAINTS[:links], _WALL, side)
        bars = jnp.concatenate([bars, joints[None, [-1, -1]]])
        return draw(bars, np.array([0.03, 0.2]), np.array([_STRING, _PAINTS[0]]), _WALL, side)

    return jax.vmap(picture)(linkage.move((place, rate), frames)[0])


def _of_field(system: str, key: PRNGKeyArray, frames: int, side: int) -> Video:
    solve, palette, top = _FIELDS[system]
    fields, stops = resized(solve(key, frames), (side, side)), np.linspace(0, 1, 9)
    colours = 255 * colormaps[palette](stops)[:, :3].T
    return jnp.stack([jnp.interp(fields, top * stops, channel) for channel in colours], -1)
