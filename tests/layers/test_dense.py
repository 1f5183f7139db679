import jax
import numpy as np
import pytest

from stacjax.layers.dense import Affine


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
