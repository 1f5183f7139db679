"""The dense layer."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float

from stacjax.layers.autodiff import saved
from stacjax.layers.forms import replaceable
from stacjax.layers.norm import rms_norm

Tokens = Float[Array, "batch rows cols width"]


class Affine(NamedTuple):
    """`x @ kernel + bias` over the last axis, in the precision of `x`.

    The leading axes are flattened first because XLA's CPU backend takes the gradient of a 2-D
    product about a third faster.
    """

    kernel: Float[Array, "inputs features"]
    bias: Float[Array, " features"]

    def __call__(self, x: Float[Array, "*lead inputs"]) -> Float[Array, "*lead features"]:
        y = product(x.reshape(-1, x.shape[-1]), self.kernel.astype(x.dtype))
        return saved(add_bias(y, self.bias)).reshape(*x.shape[:-1], -1)


@replaceable
def product(x: Array, kernel: Array) -> Array:
    return x @ kernel


class NormedPair(NamedTuple):
    """Two layers on one input, the first through the RMS norm."""

    normed: Affine
    plain: Affine

    def __call__(self, x: Float[Array, "*lead inputs"]) -> tuple[Array, Array]:
        return normed_pair(x, self.normed, self.plain)


@replaceable
def normed_pair(x: Array, normed: Affine, plain: Affine) -> tuple[Array, Array]:
    return normed(rms_norm(x)), plain(x)


class Dense(nn.Module):
    """Equal to `flax.linen.Dense`, with float32 weights. `affine` returns them for other uses."""

    features: int
    gain: float = 1.0
    """Scale of the initial weights, relative to one that keeps the variance."""
    initial_bias: float = 0.0

    @nn.compact
    def affine(self, inputs: int) -> Affine:
        return Affine(
            self.param("kernel", uniform(self.gain / inputs**0.5), (inputs, self.features)),
            self.param("bias", nn.initializers.constant(self.initial_bias), (self.features,)),
        )

    def __call__(self, x: Float[Array, "*lead inputs"]) -> Float[Array, "*lead features"]:
        return self.affine(x.shape[-1])(x)


def side_by_side(*layers: Affine) -> Affine:
    """One layer with the features of all."""
    return Affine(*(jnp.concatenate(parts, -1) for parts in zip(*layers, strict=True)))


def add_bias(x: Float[Array, "*lead width"], bias: Float[ArrayLike, " width"]) -> Array:
    """In float32, so that the bias's gradient is summed in float32 too."""
    return (x + jnp.broadcast_to(bias, x.shape)).astype(x.dtype)


def uniform(deviation: float) -> nn.initializers.Initializer:
    """Initial weights with mean 0 and this standard deviation; compiles faster than a normal."""
    if deviation == 0:
        return nn.initializers.zeros
    limit = 3**0.5 * deviation
    return lambda key, shape, dtype=jnp.float32, out_sharding=None: jax.random.uniform(
        key, shape, dtype, -limit, limit
    )


@replaceable
def combine(
    weights: Float[Array, "count terms"], images: Float[Array, "terms channels rows cols"]
) -> Float[Array, "count channels rows cols"]:
    """Weighted sums of a few images."""
    return jnp.tensordot(weights, images, 1)
