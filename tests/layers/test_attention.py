from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.attention import SelfAttention, attend, read_slots
from stacjax.layers.cpu.attention import attend_in_blocks

RNG = np.random.default_rng(0)


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


def test_self_attention_equals_its_equation():
    x, module = RNG.normal(size=(6, 8)), SelfAttention(heads=2)
    tokens = jnp.asarray(x.reshape(1, 2, 3, 8))
    variables = jax.jit(partial(module.init, width=8, method="block"))(jax.random.key(0))
    project, merge = (
        np.asarray(variables["params"][n]["kernel"], float) for n in ("project", "merge")
    )
    roles = [np.split(role, 2, -1) for role in np.split(x @ project, 3, -1)]
    heads = [softmax(q @ k.T / 2) @ v for q, k, v in zip(*roles, strict=True)]
    result = jax.jit(module.apply(variables, 8, method="block").__call__)(tokens).reshape(6, 8)
    np.testing.assert_allclose(result, np.hstack(heads) @ merge, atol=1e-5)


def test_only_filled_slots_are_read_and_an_empty_cache_reads_zero():
    query, slots, bias = RNG.normal(size=4), RNG.normal(size=(3, 4)), RNG.normal(size=3)
    read = jax.jit(read_slots)
    expected = softmax(slots[:2] @ query / 2 + bias[:2]) @ slots[:2]
    np.testing.assert_allclose(read(query, slots, bias, np.arange(3) < 2), expected, atol=1e-5)
    np.testing.assert_array_equal(read(query, slots, bias, np.zeros(3, bool)), 0)


@pytest.mark.parametrize(
    ("fast", "count"), [(attend_in_blocks, 24), (attend_in_blocks, 521), (attend.__wrapped__, 24)]
)
def test_each_form_has_the_value_and_gradient_of_jaxs_attention(fast, count):
    tokens, change = RNG.normal(size=(2, count, 3, 2, 4)), RNG.normal(size=(2, count, 2, 4))

    def both(form):
        mixed, pull_back = jax.vjp(form, jnp.asarray(tokens))
        return mixed, *pull_back(jnp.asarray(change))

    def plain(tokens):
        return jax.nn.dot_product_attention(*jnp.unstack(tokens, axis=2))

    for result, expected in zip(
        *(jax.jit(both, static_argnums=0)(f) for f in (fast, plain)), strict=True
    ):
        np.testing.assert_allclose(result, expected, atol=2e-5)
