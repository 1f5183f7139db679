"""The ODE-enhanced temporal module."""

import jax.numpy as jnp
from flax import linen as nn

from stacjax.layers.convolution import neighbourhoods
from stacjax.layers.dense import Dense, Tokens
from stacjax.layers.ode import integrate


class VectorField(nn.Module):
    """f(h) = conv3x3(tanh(conv1x1(h))), through a third of the channels."""

    wrap: bool

    @nn.compact
    def __call__(self, state: Tokens) -> Tokens:
        width = state.shape[-1]
        hidden = jnp.tanh(Dense(width // 3, gain=0.5, name="narrow")(state))
        return Dense(width, name="spread")(neighbourhoods(hidden, 3, self.wrap))


class TemporalModule(nn.Module):
    """h(1), where dh/dt = f(h) and h(0) is the input."""

    solver: str = "rk4"
    steps: int = 1
    wrap: bool = False

    @nn.compact
    def __call__(self, state: Tokens) -> Tokens:
        field = VectorField(self.wrap, name="field")
        if self.is_initializing():
            field(state)  # Parameters cannot be created inside the solver's loop.
        unbound, variables = field.unbind()
        return integrate(
            lambda now: jnp.asarray(unbound.apply(variables, now)), state, self.solver, self.steps
        )
