"""Incompressible flow in a box, with buoyancy, obstacles and carried scalars.

    du/dt + div(u u) = -grad p + viscosity lap u + buoyancy s_0 up,    div u = 0
    ds/dt + div(u s) = diffusivity lap s + sources(t, s)

Velocities lie on the faces of the cells, and rows count upwards. The floor and the ceiling let the
flow slip; it enters on the left and leaves on the right at one speed, which may be 0. Advection is
upwind-biased and of third order, obstacles are a strong drag, and the pressure is solved exactly.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from stacjax.datasets.simulated.recording import integrate_frames

Scalars = Float[Array, "scalars rows cols"]

_DRAG_A_STEP = 1.5  # RK4 is stable up to 2.78, and advection and diffusion need some of that.


class Fluid(NamedTuple):
    time: Float[Array, ""]
    u: Float[Array, "rows cols+1"]
    v: Float[Array, "rows+1 cols"]
    scalars: Scalars


class Box(NamedTuple):
    """The domain and its physics."""

    height: float
    length: float
    solid: Float[ArrayLike, "rows cols"]
    """The share of each cell that an obstacle fills."""
    viscosity: ArrayLike
    diffusivity: ArrayLike = 0.0
    inflow: ArrayLike = 0.0
    buoyancy: ArrayLike = 0.0
    """The upward acceleration for each unit of the first scalar."""
    blowing: Callable[[Array], ArrayLike] = jnp.zeros_like
    """The upward speed within the obstacles at a time, which makes a nozzle of one."""
    sources: Callable[[Array, Scalars], Scalars] = lambda _, scalars: jnp.zeros_like(scalars)

    @property
    def cell(self) -> tuple[float, float]:
        rows, cols = np.shape(self.solid)
        return self.height / rows, self.length / cols


def solve(
    box: Box, scalars: Scalars, frames: int, interval: float, steps: int, skipped: int = 0
) -> Fluid:
    """The fluid after each interval, from a uniform flow that carries these scalars."""
    rows, cols = np.shape(box.solid)
    u, v = jnp.full((rows, cols + 1), box.inflow, jnp.float32), jnp.zeros((rows + 1, cols))
    slope = partial(_slope, box, _DRAG_A_STEP * steps / interval)
    start = Fluid(jnp.zeros(()), u, v, scalars)
    return integrate_frames(slope, start, frames, interval, steps, skipped=skipped)


def divergence(box: Box, u: Array, v: Array) -> Array:
    return jnp.diff(v, axis=-2) / box.cell[0] + jnp.diff(u, axis=-1) / box.cell[1]


def at_centres(fluid: Fluid) -> tuple[Array, Array]:
    """The two velocities in the middle of each cell."""
    return _between(fluid.u, -1), _between(fluid.v, -2)


def _slope(box: Box, drag: float, fluid: Fluid) -> Fluid:
    time, u, v, scalars = fluid
    solid, (u_centre, v_centre) = jnp.asarray(box.solid), at_centres(fluid)
    du = _transport(box, u, _on_faces(v[1:-1], -1), u_centre, box.viscosity)
    dv = _transport(box, v, v_centre, _on_faces(u[:, 1:-1], -2), box.viscosity)
    du -= drag * _on_faces(solid, -1) * u
    dv -= drag * _on_faces(solid, -2) * (v - box.blowing(time))
    dv += box.buoyancy * _on_faces(scalars[:1].sum(0), -2)
    carry = partial(_transport, box, up=v[1:-1], along=u[:, 1:-1], diffusivity=box.diffusivity)
    change = jax.vmap(carry)(scalars) + box.sources(time, scalars)
    return Fluid(jnp.ones(()), *_projected(box, du[:, 1:-1], dv[1:-1]), change)


def _transport(box: Box, field: Array, up: Array, along: Array, diffusivity: ArrayLike) -> Array:
    """Minus the divergence of a field's flux, given the speeds between its entries."""
    change = jnp.zeros_like(field)
    for axis, speed in enumerate((up, along)):
        wide, count = _padded(field, axis, "edge"), field.shape[axis] - 1
        a, b, c, d = (jax.lax.slice_in_dim(wide, n, n + count, axis=axis) for n in range(4))
        flux = (speed * (7 * (b + c) - a - d) + jnp.abs(speed) * (d - a - 3 * (c - b))) / 12
        flux = _padded(flux - diffusivity * (c - b) / box.cell[axis], axis)
        change -= jnp.diff(flux, axis=axis) / box.cell[axis]
    outlet = np.arange(field.shape[1])[None] == field.shape[1] - 1
    return change - outlet * box.inflow * field / box.cell[1]


def _projected(box: Box, du: Array, dv: Array) -> tuple[Array, Array]:
    """The accelerations on all faces, from those inside, less the pressure's gradient."""
    source = divergence(box, _padded(du, 1), _padded(dv, 0))
    (down, of_rows), (across, of_cols) = map(_modes, source.shape, box.cell)
    eigenvalues = of_rows[:, None] + of_cols[None]
    eigenvalues[0, 0] = np.inf  # A constant pressure does nothing.
    pressure = down.T @ (down @ source @ across.T / eigenvalues) @ across
    du, dv = (d - jnp.diff(pressure, axis=n) / box.cell[n] for n, d in ((1, du), (0, dv)))
    return _padded(du, 1), _padded(dv, 0)


def _modes(count: int, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The cosines that diagonalise the second difference between walls, and its eigenvalues."""
    waves = np.pi * np.arange(count) / count
    basis = np.cos(np.outer(waves, np.arange(count) + 0.5))
    return basis / np.linalg.norm(basis, axis=1)[:, None], 2 * (np.cos(waves) - 1) / cell**2


def _padded(field: Array, axis: int, mode: str = "constant") -> Array:
    return jnp.pad(field, [(int(n == axis % field.ndim),) * 2 for n in range(field.ndim)], mode)


def _between(field: Array, axis: int) -> Array:
    before, after = (jax.lax.slice_in_dim(field, a, b, axis=axis) for a, b in ((0, -1), (1, None)))
    return (before + after) / 2


def _on_faces(field: Array, axis: int) -> Array:
    return _between(_padded(field, axis, "edge"), axis)
