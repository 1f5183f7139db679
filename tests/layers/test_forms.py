from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import stacjax
from stacjax.layers import attention, convolution, dense, embedding, grouped, hints, ssim, stencil
from stacjax.layers.dense import Affine
from stacjax.layers.forms import ACCELERATOR, CPU

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype("f")


def affine(inputs, features):
    return Affine(normal(inputs, features), normal(features))


# Each replaceable layer, its arrays, and how to call a form of it if more than those are needed.
CASES = [
    (attention.attend, [normal(2, 24, 3, 2, 4)], None),
    (convolution.convolve, [normal(2, 4, 5, 2), affine(18, 3)], lambda f, *a: f(*a, True)),
    (dense.combine, [normal(4, 3), normal(3, 2, 4, 5)], None),
    (dense.normed_pair, [normal(2, 5, 6), affine(6, 4), affine(6, 3)], None),
    (dense.product, [normal(500, 600), normal(600, 9)], None),
    (embedding.precise_product, [normal(5, 7), normal(3, 7)], lambda f, *a: f(*a, jnp.float32)),
    (grouped.map_groups, [normal(6, 3)], lambda f, x: f(jnp.sin, x, 2)),
    (hints.permute, [normal(20, 30, 8)], lambda f, x: f(x, "(a b) c d -> d (c a) b", a=4)),
    (hints.share_trace, [normal(3)], lambda f, x: f(jnp.sin)(x)),
    (hints.slice_start, [normal(4, 5)], lambda f, x: jax.lax.dynamic_slice(x, f([1, 2]), (2, 2))),
    (hints.stored, [normal(3)], None),
    (
        hints.zero_unless,
        [normal(3)],
        lambda f, x: [f(x[0] == y, jnp.sin, x) for y in x[:2]],
    ),
    (ssim.blur, [normal(2, 7, 9)], lambda f, x: f(x, 2, 1)),
    (ssim.local_moments, [normal(2, 3, 6), normal(2, 3, 6)], None),
    (stencil.apply_stencil, [normal(2, 3, 2, 4, 6), normal(5, 5, 6, 4)], lambda f, *a: f(*a, True)),
]
NAMED = {layer.__name__: (layer, arrays, call) for layer, arrays, call in CASES}


@pytest.mark.parametrize(
    ("name", "form"),
    [
        pytest.param(name, form, id=f"{device}-{name}")
        for device, forms in {"cpu": CPU, "accelerator": ACCELERATOR}.items()
        for name, form in forms.replacements.items()
    ],
)
def test_each_replacement_has_the_value_and_gradient_of_its_plain_form(name, form):
    layer, arrays, call = NAMED[name]

    def value_and_gradient(function, arrays):
        y, pull_back = jax.vjp(lambda a: call(function, *a) if call else function(*a), arrays)
        return y, pull_back(jax.tree.map(jnp.cos, y))

    def both(arrays):
        return [value_and_gradient(function, arrays) for function in (form, layer.__wrapped__)]

    results = jax.jit(both)(arrays)
    for actual, expected in zip(*map(jax.tree.leaves, results), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_a_layer_runs_its_own_devices_replacement_or_else_its_plain_form(monkeypatch):
    monkeypatch.setattr("stacjax.layers.forms.on_accelerator", lambda: False)
    assert hints.share_trace(jnp.sin) is not jnp.sin
    monkeypatch.setattr("stacjax.layers.forms.on_accelerator", lambda: True)
    assert hints.share_trace(jnp.sin) is jnp.sin


def test_only_the_table_of_forms_asks_for_the_device():
    package = Path(stacjax.__file__).parent
    files = [file for part in ("layers", "stac", "stnn") for file in (package / part).rglob("*.py")]
    asking = {file.name for file in files if "on_accelerator" in file.read_text()}
    assert asking == {"backend.py", "forms.py"}
