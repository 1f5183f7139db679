"""The dense layer and the normalisation that every block uses."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from stacjax.layers.backend import permute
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
        wide = len(kernel) >= _WIDE
        y = narrowing(flat, permute(kernel, "i f -> f i")) if wide else flat @ kernel
        return kept(y + self.bias.astype(x.dtype)[None]).reshape(*x.shape[:-1], -1)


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


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def narrowing(
    x: Float[Array, "count inputs"],
    rows: Float[Array, "features inputs"],
    precision: str | None = None,
) -> Float[Array, "count features"]:
    """`x @ rows.T`, for many inputs. The gradient of `rows` then transposes the narrow factor."""
    return jnp.matmul(x, rows.T, precision=precision)


@narrowing.defjvp
def _narrowing_jvp(precision: str | None, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (x, rows), (x_dot, rows_dot) = primals, tangents
    transposed = jnp.einsum("fi,ni->fn", rows_dot, x, precision=precision)
    tangent = narrowing.fun(x_dot, rows, precision) + permute(transposed, "f n -> n f")
    return narrowing(x, rows, precision), tangent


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
    flat = x.reshape(-1, x.shape[-1]).astype(jnp.float32)
    scale = kept(jax.lax.rsqrt(jnp.mean(flat**2, 1) + 1e-6))
    return (flat * scale[:, None]).astype(x.dtype).reshape(x.shape)
