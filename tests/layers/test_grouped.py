import jax
import jax.numpy as jnp
import numpy as np

from stacjax.layers.grouped import sum_over_frames


def test_scores_and_gradients_by_groups_are_those_of_the_whole():
    x, y = np.random.default_rng(0).normal(size=(2, 2, 3, 100, 150)).astype("f")

    def score(x, y, scale):
        return jnp.mean(jnp.sin(scale * x) * y, (1, 2)), {"top": x.max((1, 2))}

    def results(scorer):
        def total(x):
            scores, rest = scorer(x, y, 2.0)
            return scores @ jnp.array([1.0, 3.0]), rest

        return jax.jit(jax.value_and_grad(total, has_aux=True))(x)

    def plain(x, y, scale):
        each = jax.vmap(score, (0, 0, None))(x, y, scale)
        return jax.tree.map(lambda scores: scores.sum(1), each)

    grouped = results(lambda *arguments: sum_over_frames(score, *arguments))
    for actual, expected in zip(*map(jax.tree.leaves, (grouped, results(plain))), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-9)
