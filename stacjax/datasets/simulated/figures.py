"""Grey videos of stick figures that walk, jog, run, box, wave and clap."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.mechanics import Linkage
from stacjax.datasets.simulated.recording import labelled
from stacjax.datasets.simulated.render import draw
from stacjax.errors import require_at_least

PERSONS = 25

# Heights a second and cycles a second; the legs' swing; the arms' middle angle and swing; and -1
# where the arms mirror each other.
_ACTIONS = {
    "walking": (0.45, 0.9, 0.45, 0.0, 0.4, 1),
    "jogging": (0.7, 1.3, 0.6, 0.3, 0.6, 1),
    "running": (1.0, 1.6, 0.8, 0.4, 0.8, 1),
    "boxing": (0.0, 1.2, 0.0, 1.0, 0.5, 1),
    "handwaving": (0.0, 0.7, 0.0, 2.0, 0.7, -1),
    "handclapping": (0.0, 1.1, 0.0, 0.8, 0.6, -1),
}
_ARM, _LEG = Linkage((0.19, 0.19)), Linkage((0.24, 0.24))
_RATE = 25


@cached
def simulate_figures(takes: int = 2, frames: int = 50, side: int = 32, seed: int = 0) -> xr.Dataset:
    """Each of 25 persons, with a height and a pace of their own, does each action `takes` times."""
    require_at_least(1, takes=takes, frames=frames, side=side)
    rng, each = np.random.default_rng(seed), takes * len(_ACTIONS)
    builds = rng.uniform((1.2, 0.85, 20), (1.6, 1.15, 80), (PERSONS, 3)).repeat(each, 0)
    actions = np.tile(list(_ACTIONS.values()), (PERSONS * takes, 1))
    takes_of = rng.uniform((-1, -0.4, 0, 150), (1, 0.4, 2 * np.pi, 210), (len(builds), 4))
    times = (jnp.arange(frames) - frames / 2) / _RATE
    film: Callable = jax.vmap(partial(_picture, side), (None, None, None, 0))
    videos = jax.lax.map(lambda clip: film(*clip, times), (builds, actions, takes_of))
    dataset = labelled("Simulated moving figures", {"frames": (videos, "")})
    return dataset.assign_coords(person=("trajectory", np.arange(1, PERSONS + 1).repeat(each)))


def _picture(
    side: int, build: Array, action: Array, take: Array, time: Array
) -> Float[Array, "side side"]:
    (height, pace, shade), (facing, offset, phase, wall) = build, take
    speed, cycles, stride, raised, swing, mirrored = action
    angle = 2 * jnp.pi * pace * cycles * time + phase
    hip, neck, head = (jnp.array([0.0, up]) for up in (0.0, 0.32, 0.43))
    bars = [jnp.stack([hip, neck]), jnp.stack([head, head])]
    for side_of_body in (1, -1):
        wave = side_of_body * jnp.sin(angle)
        bend = stride * (1 + side_of_body * jnp.cos(angle)) / 2
        thigh = stride * wave + 0.15 * side_of_body * (stride == 0)
        arm = jnp.where(mirrored < 0, side_of_body * raised, raised) - swing * wave
        elbow = jnp.where(mirrored < 0, -0.5 * wave, 0.5)
        for root, limb, angles in (
            (hip, _LEG, (thigh, thigh - bend)),
            (neck, _ARM, (arm, arm + elbow)),
        ):
            joints = root[None] + limb.joints(jnp.stack(angles))
            bars += [joints[:2], joints[1:]]
    across = jnp.array([offset + height * pace * speed * time, 0.0])
    placed = (height * jnp.stack(bars) + across[None, None]) * jnp.array([[[jnp.sign(facing), 1]]])
    radii = height * np.array([0.075, 0.075, *8 * [0.045]])
    return draw(placed, radii, jnp.full((len(bars), 1), shade), wall[None], side)[..., 0]
