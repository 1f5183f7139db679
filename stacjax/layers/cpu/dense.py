"""Products over many inputs, whose gradient on a CPU transposes only the narrow factor."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from stacjax.layers.cpu.hints import permute

_MANY_INPUTS = 512


def product(x: Array, kernel: Array) -> Array:
    """`x @ kernel`."""
    if len(kernel) < _MANY_INPUTS:
        return x @ kernel
    return _narrowing(x, permute(kernel, "i f -> f i"))


def precise_product(x: Array, rows: Array, dtype: DTypeLike) -> Array:
    """`x @ rows.T`. A CPU never rounds the factors, whatever the network's `dtype`."""
    return _narrowing(x, rows)


@jax.custom_jvp
def _narrowing(x: Array, rows: Array) -> Array:
    return x @ rows.T


@_narrowing.defjvp
def _narrowing_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (x, rows), (x_dot, rows_dot) = primals, tangents
    transposed = jnp.einsum("fi,ni->fn", rows_dot, x)
    return _narrowing(x, rows), x_dot @ rows.T + permute(transposed, "f n -> n f")
