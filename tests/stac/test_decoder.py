import jax
import numpy as np
import pytest

from stacjax import Decoder
from stacjax.layers.patches import as_frames, from_patches, strides


def transposed_convolution(x, layer, stride):
    """Each cell paints a stride x stride block of the finer grid."""
    kernel = layer["kernel"].reshape(x.shape[-1], stride, stride, -1)
    bias = layer["bias"].reshape(stride, stride, -1)
    out = np.zeros((x.shape[0] * stride, x.shape[1] * stride, kernel.shape[-1]))
    for row, col, i, j in np.ndindex(*x.shape[:2], stride, stride):
        out[row * stride + i, col * stride + j] = x[row, col] @ kernel[:, i, j] + bias[i, j]
    return out


@pytest.mark.parametrize("patch", [2, 4, 6, 16])
def test_equals_three_plain_transposed_convolutions(patch):
    rng, decoder = np.random.default_rng(0), Decoder(patch, channels=3)
    tokens = rng.normal(size=(1, 2, 3, 8))
    shapes = jax.eval_shape(decoder.init, jax.random.key(0), tokens)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape), shapes)
    layers, (first, second, third) = variables["params"], strides(patch)
    expected = np.tanh(transposed_convolution(tokens[0], layers["first"], first))
    expected = np.tanh(transposed_convolution(expected, layers["second"], second))
    expected = transposed_convolution(expected, layers["third"], third)
    patches = jax.jit(decoder.apply)(variables, tokens)
    result = as_frames(from_patches(patches[None], patch, 1, (1, 2 * patch, 3 * patch)))
    np.testing.assert_allclose(result[0, 0], expected, atol=1e-5)
