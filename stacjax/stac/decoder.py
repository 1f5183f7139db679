"""The decoder from tokens to cells."""

from typing import NamedTuple

from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.autodiff import tanh
from stacjax.layers.dense import Affine, Dense, Tokens
from stacjax.layers.patches import strides

Patches = Float[Array, "batch rows cols values"]


class Upsampling(NamedTuple):
    """Three transposed convolutions, with tanh after the first two.

    Each kernel equals its stride, so each layer is one matrix product that splits a cell into
    stride^2 finer ones, with a bias for each. The result is in the layout of `to_patches`.
    """

    first: Affine
    second: Affine
    third: Affine
    widths: tuple[int, int]
    """The channels of a cell after the first layer and after the second."""

    def __call__(self, tokens: Tokens) -> Patches:
        coarse, fine = self.widths
        x = tanh(self.first(tokens)).reshape(-1, coarse)
        x = tanh(self.second(x)).reshape(-1, fine)
        return self.third(x).reshape(*tokens.shape[:3], -1)


class Decoder(nn.Module):
    """`Upsampling`, with its weights. The last layer starts at zero."""

    patch: int
    channels: int

    @nn.compact
    def block(self, width: int) -> Upsampling:
        first, second, third = (stride**2 for stride in strides(self.patch))
        # Wide enough for what a cell must still emit, but never wider than the model.
        coarse = min(width, 2 * second * third * self.channels)
        fine = min(width, 3 * third * self.channels)
        return Upsampling(
            Dense(first * coarse, gain=0.5, name="first").affine(width),
            Dense(second * fine, name="second").affine(coarse),
            Dense(third * self.channels, gain=0.0, name="third").affine(fine),
            (coarse, fine),
        )

    def __call__(self, tokens: Tokens) -> Patches:
        return self.block(tokens.shape[-1])(tokens)
