import jax.numpy as jnp
import numpy as np

from stacjax.stac.cell import _whitened


def test_whitening_the_kernel_equals_whitening_each_cell():
    rng = np.random.default_rng(0)
    kernel, whitening = rng.normal(size=(4 * 6, 5)), rng.normal(size=(6, 6))
    segment, guess = rng.normal(size=(2, 4, 3))
    expected = (np.concatenate([segment, guess], 1) @ whitening).ravel() @ kernel
    of_segment, of_guess = _whitened(jnp.array(kernel), jnp.array(whitening))
    actual = np.array(of_segment) @ segment.ravel() + np.array(of_guess) @ guess.ravel()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
