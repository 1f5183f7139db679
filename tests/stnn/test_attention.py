import jax
import numpy as np
import pytest

from stacjax.stnn.attention import attend


def plain(query, key, value, masked, softmax):
    out = np.zeros_like(query)
    for place, q in enumerate(query):
        seen = place + 1 if masked else len(key)
        scores = key[:seen] @ q / np.sqrt(len(q))
        weights = np.exp(scores) / np.exp(scores).sum() if softmax else scores / seen
        out[place] = weights @ value[:seen]
    return out


@pytest.mark.parametrize("softmax", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_equals_the_equation(masked, softmax):
    arrays = np.random.default_rng(0).normal(size=(3, 2, 7, 4))
    actual = jax.jit(attend, static_argnums=(3, 4))(*arrays, masked, softmax)
    expected = [plain(*each, masked, softmax) for each in arrays.swapaxes(0, 1)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_continuous_attention_never_forms_the_scores():
    assert "999,999" not in str(jax.make_jaxpr(attend)(*np.ones((3, 999, 4))))
