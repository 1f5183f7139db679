"""Fixed-step solvers for d(state)/dt = slope(state), where the state is any tree of arrays."""

from collections.abc import Callable
from typing import TypeAlias

import jax
from jaxtyping import ArrayLike, PyTree

State: TypeAlias = PyTree[ArrayLike]
Slope = Callable[[State], State]


def euler_step(slope: Slope, state: State, dt: float) -> State:
    """One first-order step."""
    return _moved(state, dt, slope(state))


def midpoint_step(slope: Slope, state: State, dt: float) -> State:
    """One second-order step."""
    return _moved(state, dt, slope(euler_step(slope, state, dt / 2)))


def rk4_step(slope: Slope, state: State, dt: float) -> State:
    """One step of the classical fourth-order Runge-Kutta method."""
    start = slope(state)
    middle = slope(_moved(state, dt / 2, start))
    corrected = slope(_moved(state, dt / 2, middle))
    end = slope(_moved(state, dt, corrected))
    total = jax.tree.map(lambda a, b, c, d: a + 2 * (b + c) + d, start, middle, corrected, end)
    return _moved(state, dt / 6, total)


SOLVERS = {"euler": euler_step, "midpoint": midpoint_step, "rk4": rk4_step}


def integrate(slope: Slope, state: State, solver: str, steps: int, duration: float = 1.0) -> State:
    """The state after `duration`, reached in `steps` equal steps."""
    step = SOLVERS[solver]
    if steps == 1:
        return step(slope, state, duration)
    return jax.lax.fori_loop(0, steps, lambda _, now: step(slope, now, duration / steps), state)


def _moved(state: State, dt: float, rate: State) -> State:
    return jax.tree.map(lambda x, change: x + dt * change, state, rate)
