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
    shapes = jax.eval_shape(partial(module.init, width=8, method="block"), jax.random.key(0))
    variables = jax.tree.map(lambda leaf: RNG.normal(0, 0.3, leaf.shape), shapes)
    project, merge = (variables["params"][name] for name in ("project", "merge"))
    projected = x @ project["kernel"] + project["bias"]
    roles = [np.split(role, 2, -1) for role in np.split(projected, 3, -1)]
    heads = [softmax(q @ k.T / 2) @ v for q, k, v in zip(*roles, strict=True)]
    result = jax.jit(lambda v: module.apply(v, 8, method="block")(tokens))(variables).reshape(6, 8)
    np.testing.assert_allclose(
        result, np.hstack(heads) @ merge["kernel"] + merge["bias"], atol=1e-5
    )


def test_only_filled_slots_are_read_and_an_empty_cache_reads_zero():
    query, slots, bias = RNG.normal(size=4), RNG.normal(size=(3, 4)), RNG.normal(size=3)
    read = jax.jit(read_slots)
    expected = softmax(slots[:2] @ query / 2 + bias[:2]) @ slots[:2]
    np.testing.assert_allclose(read(query, slots, bias, np.arange(3) < 2), expected, atol=1e-5)
    np.testing.assert_array_equal(read(query, slots, bias, np.zeros(3, bool)), 0)


@pytest.mark.parametrize(("fast", "count"), [(attend_in_blocks, 363), (attend.__wrapped__, 24)])
def test_each_form_has_the_value_and_gradient_of_jaxs_attention(fast, count):
    """A CPU takes 363 tokens in two blocks, and pads the second."""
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
