"""Fusion of the spatial and temporal features."""

from typing import NamedTuple

import jax.numpy as jnp
from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Affine, Dense, Tokens

Features = Float[Array, "batch rows cols channels"]


class Fusion(NamedTuple):
    """X = W (a * U), where a = 2 sigmoid(MLP(mean of U over the grid)) weighs each channel."""

    merge: Affine
    attention: tuple[Affine, Affine] | None

    def __call__(self, features: Features) -> Tokens:
        if not self.attention:
            return self.merge(features)
        squeeze, excite = self.attention
        cells = rearrange(features, "b r c w -> b (r c) w").astype(jnp.float32)
        weights = 2 * nn.sigmoid(excite(jnp.tanh(squeeze(cells.mean(1)))))
        return self.merge((cells * weights[:, None]).astype(features.dtype).reshape(features.shape))


class ChannelFusion(nn.Module):
    """`Fusion`, with its weights."""

    width: int
    attend: bool = True

    @nn.compact
    def block(self, channels: int) -> Fusion:
        attention, hidden = None, self.width // 2
        if self.attend:
            squeeze = Dense(hidden, name="squeeze").affine(channels)
            attention = squeeze, Dense(channels, gain=0.1, name="excite").affine(hidden)
        return Fusion(Dense(self.width, name="merge").affine(channels), attention)

    def __call__(self, features: Features) -> Tokens:
        return self.block(features.shape[-1])(features)
