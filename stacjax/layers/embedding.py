"""A linear embedding of whitened patches."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from stacjax.layers.autodiff import saved
from stacjax.layers.forms import replaceable
from stacjax.layers.hints import permute


class Embedding(NamedTuple):
    """`patches @ kernel.T`. Never in bfloat16, because the whitening magnifies rounding."""

    kernel: Float[Array, "features values"]
    dtype: DTypeLike
    """The precision of the network that reads it."""

    def __call__(self, patches: Float[Array, "*lead values"]) -> Float[Array, "*lead features"]:
        flat = precise_product(patches.reshape(-1, patches.shape[-1]), self.kernel, self.dtype)
        return saved(flat).reshape(*patches.shape[:-1], -1)


def whitened_embeddings(
    kernel: Float[Array, "values features"], whitening: Float[Array, "both both"], dtype: DTypeLike
) -> list[Embedding]:
    """Embeddings f and g with f(a) + g(b) = whiten([a, b]) @ kernel, for two patches a and b.

    Their values are whitened side by side, in each cell. Whitening the kernel instead gives the
    same, and it is far smaller than the frames.
    """
    cells = kernel.reshape(-1, len(whitening), kernel.shape[1])
    each = jnp.broadcast_to(whitening, (len(cells), *whitening.shape))
    whitened = jnp.matmul(each, cells, precision="highest")
    halves = permute(whitened, "cells (half s) f -> half f (cells s)", half=2)
    return [Embedding(half, dtype) for half in halves]


@replaceable
def precise_product(x: Array, rows: Array, dtype: DTypeLike) -> Array:
    """`x @ rows.T`, more precisely than a network in `dtype` takes its own products."""
    return jnp.matmul(x, rows.T, precision="high" if dtype == jnp.bfloat16 else None)
