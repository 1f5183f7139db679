"""The normalisation that every block uses."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stacjax.layers.autodiff import saved


def rms_norm(x: Float[Array, "*lead width"]) -> Float[Array, "*lead width"]:
    """Scale each vector to unit mean square, in float32. The next layer supplies the gain."""
    flat = x.reshape(-1, x.shape[-1])
    return (flat * inverse_rms(flat)[:, None]).astype(x.dtype).reshape(x.shape)


def inverse_rms(flat: Float[Array, "count width"]) -> Float[Array, " count"]:
    return saved(jax.lax.rsqrt(jnp.mean(flat.astype(jnp.float32) ** 2, 1) + 1e-6))
