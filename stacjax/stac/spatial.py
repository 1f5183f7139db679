"""The frequency-enhanced spatial module."""

import jax
from flax import linen as nn

from stacjax.layers.attention import SelfAttention
from stacjax.layers.dense import Affine, Dense, Tokens, rms_norm
from stacjax.layers.remat import kept, kept_tanh
from stacjax.layers.spectral import Gains, spectral_filter


class FourierLayer(nn.Module):
    """x <- x + irfft2(G * rfft2(x)), then x <- x + MLP(x).

    The MLP is gated, because carrying a field along a flow multiplies one by the other.
    """

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        _, rows, cols, width = x.shape
        gains = self.param("gains", nn.initializers.zeros, (2, rows, cols // 2 + 1, width))
        gate, value = (Dense(width, name=name).affine(width) for name in ("gate", "value"))
        return _fourier_layer(x, gains, gate, value, Dense(width, 0.5, name="output").affine(width))


@jax.jit  # So that a stack of layers is traced and differentiated once.
def _fourier_layer(x: Tokens, gains: Gains, gate: Affine, value: Affine, output: Affine) -> Tokens:
    x = kept(x + spectral_filter(x, gains))
    return x + output(kept_tanh(gate(rms_norm(x))) * value(x))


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
