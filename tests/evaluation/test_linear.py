import jax.numpy as jnp
import numpy as np
import pytest
from skimage.filters import gaussian

from stacjax import InputError
from stacjax.evaluation.linear import fit_stencil
from stacjax.layers.stencil import stencil_forecast


def test_recovers_a_field_that_moves_one_cell_a_frame():
    start = np.random.default_rng(0).normal(size=(40, 8, 10, 1)).astype("f")
    frames = np.stack([np.roll(start, n, axis=2) for n in range(3)], 1).reshape(-1, 8, 10, 1)
    stencil = fit_stencil(frames, np.arange(0, 120, 3), 1, 2, np.ones((8, 10)), wrap=True)
    expected = np.zeros((5, 5, 1, 2))
    expected[2, 1, 0, 0] = expected[2, 0, 0, 1] = 1
    np.testing.assert_allclose(stencil[0], expected, atol=1e-3)


def test_too_many_inputs_are_refused():
    with pytest.raises(InputError, match="limit is 256"):
        fit_stencil(np.zeros((9, 2, 2, 60)), np.arange(1), 5, 1, np.ones((2, 2)), False)


def test_going_on_past_the_horizon_is_stable_where_the_best_stencil_is_not():
    noise = np.random.default_rng(0).normal(size=(300, 8, 10, 1))
    smooth = gaussian(noise, (2, 1, 1, 0), mode="wrap").astype("f")
    stencils = fit_stencil(smooth, np.arange(290), 4, 6, np.ones((8, 10)), wrap=False)
    history = jnp.asarray(smooth[None, :4, None, ..., 0])
    stable, naive = (
        np.abs(stencil_forecast(history, jnp.asarray(kernels), False, 600)).max()
        for kernels in (stencils, stencils[[0, 0]])
    )
    assert stable < 2 * np.abs(smooth).max()
    assert not naive < 100
