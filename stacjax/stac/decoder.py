"""The decoder from tokens to cells."""

from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, Tokens
from stacjax.layers.patches import strides
from stacjax.layers.remat import kept_tanh


class Decoder(nn.Module):
    """Three transposed convolutions, with tanh after the first two. The last starts at zero.

    Each kernel equals its stride, so each layer is one matrix product that splits a cell into
    stride^2 finer ones, with a bias for each. The result is in the layout of `to_patches`.
    """

    patch: int
    channels: int

    @nn.compact
    def __call__(self, tokens: Tokens) -> Float[Array, "batch rows cols values"]:
        width = tokens.shape[-1]
        first, second, third = (stride**2 for stride in strides(self.patch))
        # Wide enough for what a cell must still emit, but never wider than the model.
        coarse = min(width, 2 * second * third * self.channels)
        fine = min(width, 3 * third * self.channels)
        x = kept_tanh(Dense(first * coarse, gain=0.5, name="first")(tokens))
        x = rearrange(x, "b r c (cells w) -> b r c cells w", w=coarse)
        x = kept_tanh(Dense(second * fine, name="second")(x))
        x = rearrange(x, "b r c cells (finer w) -> b r c (cells finer) w", w=fine)
        x = Dense(third * self.channels, gain=0.0, name="third")(x)
        return rearrange(x, "b r c cells values -> b r c (cells values)")
