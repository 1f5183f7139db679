"""Short, wide tables from two dynamical systems, solved in float64."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np
import pandas as pd
from jaxtyping import Float

from stacjax.errors import require_at_least
from stacjax.layers.ode import SOLVERS

State = Float[np.ndarray, "*shape"]

_PENDULUM_SUBSTEPS = 5


def simulate_pendulum(
    rows: int = 80,
    columns: int = 64,
    angle: float = 2.4,
    gravity: float = 9.81,
    step: float = 0.1,
    noise: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """A pendulum of unit length, let go at `angle`: d2(angle)/dt2 = -gravity sin(angle).

    A random orthonormal matrix lifts its angle and angular speed to `columns` columns. `noise` is
    the standard deviation of Gaussian noise on each value.
    """
    require_at_least(2, rows=rows, columns=columns)

    def slope(state: State) -> State:
        return np.array([state[1], -gravity * np.sin(state[0])])

    fine = _PENDULUM_SUBSTEPS
    states = _path(slope, np.array([angle, 0.0]), "rk4", step / fine, rows * fine)[::fine]
    random = np.random.RandomState(seed)
    lift = np.linalg.qr(random.standard_normal((columns, 2))).Q
    values = states @ lift.T + random.normal(0, noise, (rows, columns))
    return pd.DataFrame(values, columns=[f"f{number}" for number in range(columns)])


def simulate_lorenz(
    rows: int = 80,
    systems: int = 30,
    rho: float = 20.0,
    coupling: float = 0.1,
    step: float = 0.02,
    noise: float = 0.0,
    seed: int = 1,
) -> pd.DataFrame:
    """Lorenz systems on a ring, by Euler steps from a random start in the unit cube.

    dx_i/dt = 10 (y_i - x_i) + coupling x_(i-1), dy_i/dt = rho x_i - y_i - x_i z_i and
    dz_i/dt = x_i y_i - 8/3 z_i. `noise` is the standard deviation of Gaussian noise on each value.
    """
    require_at_least(1, rows=rows, systems=systems)

    def slope(state: State) -> State:
        x, y, z = state.T
        pulled = 10 * (y - x) + coupling * np.roll(x, 1)
        return np.stack([pulled, rho * x - y - x * z, x * y - 8 / 3 * z], 1)

    random = np.random.RandomState(seed)
    states = _path(slope, random.rand(systems, 3), "euler", step, rows).reshape(rows, -1)
    names = [f"{axis}{number}" for number in range(systems) for axis in "xyz"]
    return pd.DataFrame(states + random.normal(0, noise, states.shape), columns=names)


def _path(
    slope: Callable[[State], State], start: State, solver: str, step: float, count: int
) -> Float[np.ndarray, "count *shape"]:
    """The start and the states after it."""
    advance = SOLVERS[solver]
    states = accumulate(range(count - 1), lambda now, _: advance(slope, now, step), initial=start)
    return np.stack(list(states))
