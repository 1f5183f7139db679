import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.convolution import neighbourhoods

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("wrap", [False, True])
def test_a_product_with_neighbourhoods_is_a_convolution(plain_convolution, wrap):
    x, kernel = RNG.normal(size=(4, 5, 2)), RNG.normal(size=(3, 3, 2, 3))
    result = np.asarray(neighbourhoods(jnp.asarray(x[None]), 3, wrap))[0] @ kernel.reshape(-1, 3)
    np.testing.assert_allclose(result, plain_convolution(x, kernel, wrap, False), atol=1e-5)
