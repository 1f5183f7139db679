import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.dense import Affine, NormedPair


@pytest.mark.parametrize("inputs", [7, 600])
def test_value_and_gradients_equal_the_plain_product(inputs):
    rng = np.random.default_rng(0)
    x, kernel, bias, dy = (rng.normal(size=s) for s in [(500, inputs), (inputs, 9), 9, (500, 9)])

    def both(x, layer, dy):
        y, pull_back = jax.vjp(lambda x, layer: layer(x), x, layer)
        return y, pull_back(dy)

    results = jax.jit(both)(x, Affine(*jax.device_put((kernel, bias))), dy)
    expected = x @ kernel + bias, dy @ kernel.T, x.T @ dy, dy.sum(0)
    for result, plain in zip(jax.tree.leaves(results), expected, strict=True):
        np.testing.assert_allclose(result, plain, atol=1e-3)


def test_a_normed_pair_equals_its_two_layers(each_path):
    rng = np.random.default_rng(0)
    x, kernels, biases = (rng.normal(size=s) for s in [(2, 5, 6), (2, 6, 4), (2, 4)])
    pair = NormedPair(*map(Affine, kernels, biases))
    normed = x / np.sqrt(np.mean(x**2, -1, keepdims=True))
    expected = [each @ k + b for each, k, b in zip((normed, x), kernels, biases, strict=True)]
    np.testing.assert_allclose(jax.jit(NormedPair.__call__)(pair, x), expected, atol=1e-4)


def test_a_bias_gradient_is_summed_in_float32():
    x, layer = jnp.ones((1001, 2), jnp.bfloat16), Affine(jnp.eye(2), jnp.zeros(2))
    gradient = jax.jit(jax.grad(lambda layer: layer(x).astype(float).sum()))(layer)
    np.testing.assert_array_equal(gradient.bias, 1001)  # bfloat16 has 1000 and 1004.
