import jax
import jax.numpy as jnp
import numpy as np
import pytest
from einops import rearrange

from stacjax.layers.hints import cropped, padded, permute

X = np.random.default_rng(0).normal(size=(12, 1, 20, 30)).astype("f")


def assert_same_map(fast, plain):
    """In value, in both kinds of derivative, and under vmap."""

    def results(function, x):
        y, pull_back = jax.vjp(function, x)
        pushed = jax.jvp(function, (x,), (x**2,))[1]
        return y, *pull_back(y**2), pushed, jax.vmap(function)(jnp.stack([x, -x]))

    expected = jax.jit(lambda x: results(plain, x))(X)
    jax.tree.map(np.testing.assert_array_equal, jax.jit(lambda x: results(fast, x))(X), expected)


@pytest.mark.parametrize(
    "pattern", ["(a t) v (r i) c -> r a (c i t v)", "(a t) v (r i) c -> v a (t r) i c"]
)
def test_permute_is_rearrange(pattern):
    assert_same_map(*(lambda x, f=f: f(x, pattern, t=3, i=4) for f in (permute, rearrange)))


def test_padding_and_cropping_are_the_plain_ones():
    assert_same_map(
        lambda x: padded(x, (12, 2, 25, 33), (0, 1, 2, 0)),
        lambda x: jnp.pad(x, ((0, 0), (1, 0), (2, 3), (0, 3))),
    )
    assert_same_map(lambda x: cropped(x, (5, 1, 19, 7)), lambda x: x[:5, :, :19, :7])
