import jax
import jax.numpy as jnp
import numpy as np

from stacjax.layers.grouped import score_groups


def test_scores_and_gradients_by_groups_are_those_of_the_whole():
    x, y = np.random.default_rng(0).normal(size=(2, 6, 100, 150)).astype("f")

    def score(x, y, scale):
        return jnp.mean(jnp.sin(scale * x) * y, (1, 2)), {"top": x.max((1, 2))}

    def results(scorer):
        def total(x):
            scores, rest = scorer(x, y, 2.0)
            return scores @ jnp.arange(6.0), rest

        return jax.jit(jax.value_and_grad(total, has_aux=True))(x)

    grouped = results(lambda *arguments: score_groups(score, *arguments))
    for actual, expected in zip(*map(jax.tree.leaves, (grouped, results(score))), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-9)
