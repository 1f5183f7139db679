"""STNN's encoder over the variables, and its decoder over each target's delay vector."""

from einops import rearrange
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.dense import Dense
from stacjax.layers.norm import rms_norm
from stacjax.stnn.attention import ContinuousAttention
from stacjax.stnn.config import STNNConfig

Variables = Float[Array, "*batch variables width"]


class SpatialEncoder(nn.Module):
    """Spatial self-attention among the variables, which are one token each."""

    config: STNNConfig

    @nn.compact
    def __call__(self, x: Variables) -> Variables:
        for layer in range(self.config.layers):
            x += _attention(self.config, f"spatial_{layer}")(rms_norm(x))
            x += _perceptron(x, layer)
        return rms_norm(x)


class DelayDecoder(nn.Module):
    """Masked temporal self-attention along each delay vector, then transformation attention to
    the encoded variables. Returns the tokens from `first` on."""

    config: STNNConfig
    first: int = 0

    @nn.compact
    def __call__(
        self, y: Float[Array, "*batch targets times width"], encoded: Variables
    ) -> Float[Array, "*batch targets _ width"]:
        for layer in range(self.config.layers):
            y += _attention(self.config, f"temporal_{layer}", masked=True)(rms_norm(y))
            if layer == self.config.layers - 1:  # Nothing reads the earlier tokens after this.
                y = y[..., self.first :, :]
            queries = rearrange(rms_norm(y), "... targets times w -> ... (targets times) w")
            read = _attention(self.config, f"transformation_{layer}")(queries, encoded)
            y += read.reshape(y.shape)
            y += _perceptron(y, layer)
        return y


def _attention(config: STNNConfig, name: str, masked: bool = False) -> ContinuousAttention:
    return ContinuousAttention(config.heads, masked, config.softmax, name=name)


def _perceptron(x: Float[Array, "*lead width"], layer: int) -> Float[Array, "*lead width"]:
    hidden = nn.relu(Dense(2 * x.shape[-1], name=f"widen_{layer}")(rms_norm(x)))
    return Dense(x.shape[-1], 0.5, name=f"narrow_{layer}")(hidden)
