import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers import pooling
from stacjax.layers.convolution import Convolution
from stacjax.layers.dense import Affine, NormedPair
from stacjax.layers.pooling import pool_gradients

RNG = np.random.default_rng(0)


def affine(inputs=4):
    return Affine(RNG.normal(0, 0.5, (inputs, 4)), RNG.normal(size=4))


BLOCKS = {
    "alike": [affine(), affine(), affine()],
    "pair": NormedPair(affine(), affine()),
    "convolution": Convolution(affine(36), True),
    "unused": affine(),
    "gain": RNG.normal(size=(1, 1, 1, 4)),
}
X = RNG.normal(size=(4, 3, 5, 4))


def network(blocks, x):
    """Uses each layer three times, on batches of two sizes."""
    for size in (4, 2, 2):
        x = x[:size] * blocks["gain"]
        for layer in (*blocks["alike"], blocks["convolution"]):
            x = jnp.tanh(layer(x))
        x = jnp.multiply(*blocks["pair"](x))
    return jnp.sum(jnp.sin(x))


def pooled(blocks, x):
    return pool_gradients(lambda blocks: network(blocks, x), blocks)


@pytest.mark.parametrize("most_bytes", [2**20, 1500])
def test_pooled_gradients_are_the_plain_ones(accelerator, monkeypatch, most_bytes):
    accelerator()
    monkeypatch.setattr(pooling, "_MOST_BYTES", most_bytes)  # The pair is over the smaller one.
    results = [jax.jit(jax.value_and_grad(f, (0, 1)))(BLOCKS, X) for f in (pooled, network)]
    for actual, expected in zip(*map(jax.tree.leaves, results), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_layers_of_one_shape_share_one_product_for_their_gradient(accelerator):
    accelerator()
    few, many = (jax.jit(jax.grad(f)).lower(BLOCKS, X).as_text() for f in (pooled, network))
    # The three layers and the pair take 12 products apart, and 2 together.
    assert many.count("stablehlo.dot_general") - few.count("stablehlo.dot_general") == 10
