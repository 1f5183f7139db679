import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.ode import integrate


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("midpoint", 2), ("rk4", 4)])
def test_order_of_convergence_on_logistic_growth(solver, order):
    exact = 1 / (1 + 9 * np.exp(-2))
    with jax.enable_x64():
        ends = [integrate(lambda y: y * (1 - y), jnp.array(0.1), solver, n, 2.0) for n in (16, 32)]
        coarse, fine = (abs(float(end) - exact) for end in ends)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)
