"""Fixed-step solvers for d(state)/dt = slope(state)."""

from collections.abc import Callable

import jax
from jaxtyping import Array, Float

State = Float[Array, "*shape"]
Slope = Callable[[State], State]


def euler_step(slope: Slope, state: State, dt: float) -> State:
    """One first-order step."""
    return state + dt * slope(state)


def midpoint_step(slope: Slope, state: State, dt: float) -> State:
    """One second-order step."""
    return state + dt * slope(state + dt / 2 * slope(state))


def rk4_step(slope: Slope, state: State, dt: float) -> State:
    """One step of the classical fourth-order Runge-Kutta method."""
    start = slope(state)
    middle = slope(state + dt / 2 * start)
    corrected = slope(state + dt / 2 * middle)
    end = slope(state + dt * corrected)
    return state + dt / 6 * (start + 2 * (middle + corrected) + end)


SOLVERS = {"euler": euler_step, "midpoint": midpoint_step, "rk4": rk4_step}


def integrate(slope: Slope, state: State, solver: str, steps: int, duration: float = 1.0) -> State:
    """The state after `duration`, reached in `steps` equal steps."""
    step = SOLVERS[solver]
    return jax.lax.fori_loop(
        0, steps, lambda _, now: step(slope, now, duration / steps), state, unroll=steps == 1
    )
