"""The discriminator of the adversarial loss."""

from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.convolution import Convolution
from stacjax.layers.dense import Dense


class Discriminator(nn.Module):
    """Scores each 3 x 3 block of a segment's patches: 1 for real, 0 for forecast."""

    width: int = 16
    wrap: bool = False

    @nn.compact
    def __call__(
        self, patches: Float[Array, "batch rows cols values"]
    ) -> Float[Array, "batch rows cols"]:
        x = nn.leaky_relu(Dense(self.width, name="embed")(patches), 0.2)
        mix = Convolution(Dense(self.width, name="mix").affine(9 * self.width), self.wrap)
        x = nn.leaky_relu(mix(x), 0.2)
        return Dense(1, name="score")(x)[..., 0]
