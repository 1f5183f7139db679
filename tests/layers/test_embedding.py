import jax.numpy as jnp
import numpy as np

from stacjax.layers.embedding import whitened_embeddings


def test_whitening_the_kernel_equals_whitening_each_cell(each_path):
    rng = np.random.default_rng(0)
    kernel, whitening = rng.normal(size=(4 * 6, 5)), rng.normal(size=(6, 6))
    segment, guess = rng.normal(size=(2, 4, 3))
    expected = (np.concatenate([segment, guess], 1) @ whitening).ravel() @ kernel
    of_segment, of_guess = whitened_embeddings(jnp.array(kernel), jnp.array(whitening), jnp.float32)
    actual = of_segment(jnp.ravel(segment)) + of_guess(jnp.ravel(guess))
    np.testing.assert_allclose(actual, expected, atol=1e-4)
