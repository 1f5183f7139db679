"""The ODE-enhanced temporal module."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array

from stacjax.layers.autodiff import tanh
from stacjax.layers.convolution import Convolution
from stacjax.layers.dense import Affine, Dense, Tokens
from stacjax.layers.ode import integrate


class Temporal(NamedTuple):
    """h(1), where dh/dt = spread(tanh(narrow(h))) and h(0) is the input.

    Both layers are affine, so h(t) = h(0) + spread(a(t)) with a the integral of the tanh. The
    solver works on a and u = narrow(h), in a third of the channels; its result is the same. Its
    state is float32, in which many small steps still add up.
    """

    narrow: Affine
    spread: Convolution
    both: Convolution
    """`spread`, and then `narrow` without its bias."""
    solver: str
    steps: int

    def __call__(self, state: Tokens) -> Tokens:
        def slope(now: tuple[Array, Array]) -> tuple[Array, Array]:
            hidden = tanh(now[0])
            return self.both(hidden.astype(state.dtype)).astype(jnp.float32), hidden

        start = self.narrow(state).astype(jnp.float32)
        _, total = integrate(slope, (start, jnp.zeros_like(start)), self.solver, self.steps)
        return state + self.spread(total.astype(state.dtype))


class VectorField(nn.Module):
    """The weights of a 1 x 1 convolution to a third of the channels, and of a 3 x 3 one back."""

    @nn.compact
    def __call__(self, width: int) -> tuple[Affine, Affine]:
        hidden = width // 3
        narrow = Dense(hidden, gain=0.5, name="narrow").affine(width)
        return narrow, Dense(width, name="spread").affine(9 * hidden)


class TemporalModule(nn.Module):
    """`Temporal`, with its weights."""

    solver: str = "rk4"
    steps: int = 1
    wrap: bool = False

    @nn.compact
    def block(self, width: int) -> Temporal:
        narrow, spread = VectorField(name="field")(width)
        both = Affine(*(jnp.matmul(part, narrow.kernel, precision="highest") for part in spread))
        return Temporal(
            narrow,
            Convolution(spread, self.wrap),
            Convolution(both, self.wrap),
            self.solver,
            self.steps,
        )

    def __call__(self, state: Tokens) -> Tokens:
        return self.block(state.shape[-1])(state)
