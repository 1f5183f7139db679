"""A product over many inputs, whose gradient on a CPU transposes only the narrow factor."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stacjax.layers.backend import permute


@jax.custom_jvp
def narrowing(
    x: Float[Array, "count inputs"], rows: Float[Array, "features inputs"]
) -> Float[Array, "count features"]:
    """`x @ rows.T`."""
    return x @ rows.T


@narrowing.defjvp
def _narrowing_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (x, rows), (x_dot, rows_dot) = primals, tangents
    transposed = jnp.einsum("fi,ni->fn", rows_dot, x)
    return narrowing(x, rows), x_dot @ rows.T + permute(transposed, "f n -> n f")
