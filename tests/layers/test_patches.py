import jax.numpy as jnp
import numpy as np
import pytest

from stacjax.layers.patches import choose_patch, from_patches, strides, to_patches


@pytest.mark.parametrize(("patch", "segment"), [(1, 1), (2, 5), (4, 2), (6, 3), (16, 4)])
def test_round_trip_on_a_grid_that_does_not_divide(patch, segment):
    frames = jnp.arange(2 * 5 * 3 * 17 * 9.0).reshape(2, 5, 3, 17, 9)
    patches = to_patches(frames, patch, segment)
    np.testing.assert_array_equal(from_patches(patches, patch, segment, (5, 17, 9)), frames)


def test_a_smaller_patch_drops_factors_from_the_last_stride():
    assert [strides(p) for p in (16, 8, 4, 2)] == [(2, 2, 4), (2, 2, 2), (2, 2, 1), (2, 1, 1)]


@pytest.mark.parametrize("shape", [(32, 64), (121, 240), (181, 360), (721, 1440), (9, 15)])
def test_patch_divides_a_width_that_wraps(shape):
    assert shape[1] % choose_patch(*shape, wrap=True) == 0


def test_patch_grows_with_the_grid():
    assert [choose_patch(*s, False) for s in [(7, 9), (25, 53), (128, 128), (512, 512)]] == [
        2,
        4,
        8,
        16,
    ]
