"""The discriminator of the adversarial loss."""

from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.convolution import neighbourhoods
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
        x = nn.leaky_relu(Dense(self.width, name="mix")(neighbourhoods(x, 3, self.wrap)), 0.2)
        return Dense(1, name="score")(x)[..., 0]
