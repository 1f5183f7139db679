import jax
import numpy as np
import pytest

from stacjax import TemporalModule


@pytest.mark.parametrize(("wrap", "steps"), [(False, 1), (True, 2)])
def test_equals_plain_rk4_on_the_whole_state(plain_convolution, wrap, steps):
    rng, module = np.random.default_rng(0), TemporalModule("rk4", steps, wrap)
    start = rng.normal(size=(1, 4, 5, 6))
    shapes = jax.eval_shape(module.init, jax.random.key(0), start)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape), shapes)
    narrow, spread = (variables["params"]["field"][name] for name in ("narrow", "spread"))

    def slope(h):
        hidden = np.tanh(h @ narrow["kernel"] + narrow["bias"])
        return (
            plain_convolution(hidden, spread["kernel"].reshape(3, 3, 2, 6), wrap, False)
            + spread["bias"]
        )

    h, dt = start[0], 1 / steps
    for _ in range(steps):
        k1 = slope(h)
        k2 = slope(h + dt / 2 * k1)
        k3 = slope(h + dt / 2 * k2)
        h = h + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(h + dt * k3))
    np.testing.assert_allclose(jax.jit(module.apply)(variables, start)[0], h, atol=1e-5)


def test_many_small_steps_add_up_in_bfloat16():
    """Each of 512 steps is below the rounding of a bfloat16 state."""
    rng, module = np.random.default_rng(0), TemporalModule("euler", 512)
    start = rng.normal(size=(1, 4, 5, 6)).astype("f")
    shapes = jax.eval_shape(module.init, jax.random.key(0), start)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape), shapes)
    exact, rounded = (jax.jit(module.apply)(variables, start.astype(t)) for t in ("f", "bfloat16"))
    assert rounded.dtype == "bfloat16"
    np.testing.assert_allclose(rounded.astype("f"), exact, atol=0.05)
