"""The frequency-enhanced spatial module."""

from typing import NamedTuple

from flax import linen as nn

from stacjax.layers.attention import Attention, SelfAttention
from stacjax.layers.autodiff import saved, tanh
from stacjax.layers.dense import Affine, Dense, NormedPair, Tokens
from stacjax.layers.hints import traced_once
from stacjax.layers.norm import rms_norm
from stacjax.layers.spectral import Gains, spectral_filter


class Fourier(NamedTuple):
    """x <- x + irfft2(G * rfft2(x)), then x <- x + MLP(x).

    The MLP is gated, because carrying a field along a flow multiplies one by the other.
    """

    gains: Gains
    gate_and_value: NormedPair
    output: Affine

    @traced_once
    def __call__(self, x: Tokens) -> Tokens:
        x = saved(x + spectral_filter(x, self.gains))
        gate, value = self.gate_and_value(x)
        return x + self.output(tanh(gate) * value)


class Spatial(NamedTuple):
    """The sum of two branches over the same tokens: self-attention, and Fourier layers."""

    attention: Attention
    layers: list[Fourier]

    def __call__(self, x: Tokens) -> Tokens:
        attended = self.attention(rms_norm(x))
        for layer in self.layers:
            x = layer(x)
        return x + attended


class FourierLayer(nn.Module):
    """The weights of `Fourier`."""

    @nn.compact
    def block(self, rows: int, cols: int, width: int) -> Fourier:
        gains = self.param("gains", nn.initializers.zeros, (2, rows, cols // 2 + 1, width))
        pair = NormedPair(*(Dense(width, name=name).affine(width) for name in ("gate", "value")))
        return Fourier(gains, pair, Dense(width, 0.5, name="output").affine(width))


class SpatialModule(nn.Module):
    """`Spatial`, with its weights."""

    heads: int
    layers: int

    @nn.compact
    def block(self, rows: int, cols: int, width: int) -> Spatial:
        layers = (FourierLayer(name=f"fourier_{index}") for index in range(self.layers))
        return Spatial(
            SelfAttention(self.heads, name="attention").block(width),
            [layer.block(rows, cols, width) for layer in layers],
        )

    def __call__(self, x: Tokens) -> Tokens:
        return self.block(*x.shape[1:])(x)
