"""The dense layer and the normalisation that every block uses."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

Tokens = Float[Array, "batch rows cols width"]


class Dense(nn.Module):
    """`x @ kernel + bias` over the last axis, in the precision of `x`, with float32 weights.

    Equal to `flax.linen.Dense`. The leading axes are flattened first because XLA's CPU backend
    takes the gradient of a 2-D product about a third faster.
    """

    features: int
    gain: float = 1.0
    """Scale of the initial weights, relative to one that keeps the variance."""
    initial_bias: float = 0.0

    @nn.compact
    def __call__(self, x: Float[Array, "*lead inputs"]) -> Float[Array, "*lead features"]:
        inputs = x.shape[-1]
        kernel = self.param("kernel", uniform(self.gain / inputs**0.5), (inputs, self.features))
        bias = self.param("bias", nn.initializers.constant(self.initial_bias), (self.features,))
        y = x.reshape(-1, inputs) @ kernel.astype(x.dtype) + bias.astype(x.dtype)[None]
        return y.reshape(*x.shape[:-1], self.features)


def uniform(deviation: float) -> nn.initializers.Initializer:
    """Initial weights with mean 0 and this standard deviation; compiles faster than a normal."""
    if deviation == 0:
        return nn.initializers.zeros
    limit = 3**0.5 * deviation
    return lambda key, shape, dtype=jnp.float32, out_sharding=None: jax.random.uniform(
        key, shape, dtype, -limit, limit
    )


def rms_norm(x: Float[Array, "*lead width"]) -> Float[Array, "*lead width"]:
    """Scale each vector to unit mean square, in float32. The next layer supplies the gain."""
    wide = x.astype(jnp.float32)
    return (wide * jax.lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6)).astype(x.dtype)
