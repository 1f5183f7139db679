"""The ODE-enhanced temporal module."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array

from stacjax.layers.convolution import neighbourhoods
from stacjax.layers.dense import Affine, Dense, Tokens
from stacjax.layers.ode import integrate
from stacjax.layers.remat import kept_tanh


class VectorField(nn.Module):
    """The weights of f(h) = conv3x3(tanh(conv1x1(h))), through a third of the channels."""

    @nn.compact
    def __call__(self, width: int) -> tuple[Affine, Affine]:
        hidden = width // 3
        narrow = Dense(hidden, gain=0.5, name="narrow").affine(width)
        return narrow, Dense(width, name="spread").affine(9 * hidden)


class TemporalModule(nn.Module):
    """h(1), where dh/dt = f(h) and h(0) is the input.

    Both convolutions are affine, so h(t) = h(0) + conv3x3(a(t)) with a the integral of the tanh.
    The solver works on a and u = conv1x1(h), in a third of the channels; its result is the same.
    """

    solver: str = "rk4"
    steps: int = 1
    wrap: bool = False

    @nn.compact
    def __call__(self, state: Tokens) -> Tokens:
        narrow, spread = VectorField(name="field")(state.shape[-1])
        both = Affine(*(jnp.matmul(part, narrow.kernel, precision="highest") for part in spread))

        def slope(now: tuple[Array, Array]) -> tuple[Array, Array]:
            hidden = kept_tanh(now[0])
            return both(neighbourhoods(hidden, 3, self.wrap)), hidden

        start = narrow(state)
        _, total = integrate(slope, (start, jnp.zeros_like(start)), self.solver, self.steps)
        return state + spread(neighbourhoods(total, 3, self.wrap))
