"""The dense layer and the normalisation that every block uses."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float

from stacjax.layers.backend import on_accelerator, permute
from stacjax.layers.cpu.dense import narrowing
from stacjax.layers.remat import kept

Tokens = Float[Array, "batch rows cols width"]

_WIDE = 512


class Affine(NamedTuple):
    """`x @ kernel + bias` over the last axis, in the precision of `x`.

    The leading axes are flattened first because XLA's CPU backend takes the gradient of a 2-D
    product about a third faster.
    """

    kernel: Float[Array, "inputs features"]
    bias: Float[Array, " features"]

    def __call__(self, x: Float[Array, "*lead inputs"]) -> Float[Array, "*lead features"]:
        flat, kernel = x.reshape(-1, x.shape[-1]), self.kernel.astype(x.dtype)
        wide = len(kernel) >= _WIDE and not on_accelerator()
        y = narrowing(flat, permute(kernel, "i f -> f i")) if wide else flat @ kernel
        return kept(add_bias(y, self.bias)).reshape(*x.shape[:-1], -1)


class NormedPair(NamedTuple):
    """`normed(rms_norm(x))` and `plain(x)`.

    The norm scales whole vectors, so an accelerator applies it after one product for both.
    """

    normed: Affine
    plain: Affine

    def __call__(self, x: Float[Array, "*lead inputs"]) -> tuple[Array, Array]:
        if not on_accelerator():
            return self.normed(rms_norm(x)), self.plain(x)
        flat, width = x.reshape(-1, x.shape[-1]), len(self.normed.bias)
        kernel, bias = side_by_side(*self)
        scale = jnp.where(jnp.arange(len(bias))[None] < width, _inverse_rms(flat)[:, None], 1)
        y = (scale * kept(flat @ kernel.astype(x.dtype)) + bias[None]).astype(x.dtype)
        y = y.reshape(*x.shape[:-1], -1)
        return y[..., :width], y[..., width:]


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


def rms_norm(x: Float[Array, "*lead width"]) -> Float[Array, "*lead width"]:
    """Scale each vector to unit mean square, in float32. The next layer supplies the gain."""
    flat = x.reshape(-1, x.shape[-1])
    return (flat * _inverse_rms(flat)[:, None]).astype(x.dtype).reshape(x.shape)


def _inverse_rms(flat: Float[Array, "count width"]) -> Float[Array, " count"]:
    return kept(jax.lax.rsqrt(jnp.mean(flat.astype(jnp.float32) ** 2, 1) + 1e-6))
