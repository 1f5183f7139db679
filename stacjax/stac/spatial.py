"""The frequency-enhanced spatial module."""

import jax.numpy as jnp
from flax import linen as nn

from stacjax.layers.attention import SelfAttention
from stacjax.layers.dense import Dense, Tokens, rms_norm
from stacjax.layers.spectral import spectral_filter


class FourierLayer(nn.Module):
    """x <- x + irfft2(G * rfft2(x)), then x <- x + MLP(x).

    The MLP is gated, because carrying a field along a flow multiplies one by the other.
    """

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        _, rows, cols, width = x.shape
        gains = self.param("gains", nn.initializers.zeros, (2, rows, cols // 2 + 1, width))
        x = x + spectral_filter(x, gains)
        gate = Dense(width, name="gate")(rms_norm(x))
        value = Dense(width, name="value")(x)
        return x + Dense(width, gain=0.5, name="output")(jnp.tanh(gate) * value)


class SpatialModule(nn.Module):
    """The sum of two branches over the same tokens: self-attention, and Fourier layers."""

    heads: int
    layers: int

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        attended = SelfAttention(self.heads, name="attention")(rms_norm(x))
        for index in range(self.layers):
            x = FourierLayer(name=f"fourier_{index}")(x)
        return x + attended
