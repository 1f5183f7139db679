"""Linkages that hang from a pivot, moved by Lagrange's equations. Units are SI, and y points up."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stacjax.datasets.simulated.recording import integrate_frames

Coordinates = Float[Array, " freedoms"]
Motion = tuple[Coordinates, Coordinates]
"""The coordinates, and their rates."""

INTERVAL = 1 / 60
GRAVITY = 9.81
# Half of a rod's mass at each of these shares of its length has the rod's own inertia.
_ROD = 0.5 + np.array([-1, 1]) / 12**0.5


class Linkage(NamedTuple):
    """A chain of links of unit mass. A coordinate gives each one's angle from straight down."""

    lengths: tuple[float, ...]
    rods: bool = False
    """Whether the mass is spread along each link, and not at its end."""
    gravity: float = GRAVITY
    stiffness: float = 0.0
    """If not 0, the first link is a spring, and one more coordinate gives its stretch."""

    def joints(self, place: Coordinates) -> Float[Array, "joints 2"]:
        """The pivot, and the end of each link."""
        angles, lengths = place[: len(self.lengths)], jnp.array(self.lengths)
        if self.stiffness:
            lengths = lengths.at[0].add(place[-1])
        links = lengths[:, None] * jnp.stack([jnp.sin(angles), -jnp.cos(angles)], 1)
        return jnp.concatenate([jnp.zeros((1, 2)), links.cumsum(0)])

    def energies(self, place: Coordinates, rate: Coordinates) -> tuple[Array, Array]:
        """Kinetic and potential."""
        shares = _ROD if self.rods else np.ones(1)

        def masses(place: Coordinates) -> Array:
            joints = self.joints(place)[None]
            return joints[:, :-1] + shares[:, None, None] * jnp.diff(joints, axis=1)

        positions, velocities = jax.jvp(masses, (place,), (rate,))
        potential = self.gravity * positions[..., 1].sum() / len(shares)
        spring = self.stiffness * place[-1] ** 2 / 2
        return jnp.sum(velocities**2) / (2 * len(shares)), potential + spring

    def slope(self, motion: Motion) -> Motion:
        """d/dt (dL/d rate) = dL/d place, solved for the acceleration."""

        def lagrangian(place: Coordinates, rate: Coordinates) -> Array:
            return jnp.subtract(*self.energies(place, rate))

        momentum: Callable = jax.grad(lagrangian, 1)
        turning, inertia = jax.jacfwd(momentum, (0, 1))(*motion)
        force = jax.grad(lagrangian)(*motion) - turning @ motion[1]
        return motion[1], jnp.linalg.solve(inertia, force)

    def move(self, start: Motion, frames: int) -> Motion:
        """The motion at 60 frames a second."""
        return integrate_frames(self.slope, start, frames, INTERVAL, steps=4)


LINKAGES = {
    "circular_motion": Linkage((0.7,), gravity=0.0),
    "single_pendulum": Linkage((0.7,)),
    "double_pendulum": Linkage((0.5, 0.4), rods=True),
    "elastic_pendulum": Linkage((0.3, 0.35), rods=True, stiffness=200.0),
    "swingstick_non_magnetic": Linkage((0.85,), rods=True),
}
