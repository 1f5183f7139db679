"""Fusion of the spatial and temporal features."""

import jax.numpy as jnp
from einops import rearrange, reduce
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense, Tokens


class ChannelFusion(nn.Module):
    """X = W (a * U), where a = 2 sigmoid(MLP(mean of U over the grid)) weighs each channel."""

    width: int
    attend: bool = True

    @nn.compact
    def __call__(self, features: Float[Array, "batch rows cols channels"]) -> Tokens:
        if self.attend:
            summary = reduce(features, "b r c w -> b w", "mean")
            hidden = jnp.tanh(Dense(self.width // 2, name="squeeze")(summary))
            weights = 2 * nn.sigmoid(Dense(features.shape[-1], gain=0.1, name="excite")(hidden))
            features = features * rearrange(weights, "b w -> b 1 1 w")
        return Dense(self.width, name="merge")(features)
