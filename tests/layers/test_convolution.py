import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.convolution import Convolution
from stacjax.layers.dense import Affine

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("wrap", [False, True])
def test_equals_the_plain_sum(plain_convolution, each_path, wrap):
    x, kernel = RNG.normal(size=(4, 5, 2)), RNG.normal(size=(3, 3, 2, 3))
    layer = Convolution(Affine(jnp.asarray(kernel.reshape(-1, 3)), jnp.ones(3)), wrap)
    result = jax.jit(layer.__call__)(x[None])[0] - 1
    np.testing.assert_allclose(result, plain_convolution(x, kernel, wrap, False), atol=1e-5)
