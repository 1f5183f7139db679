"""The 3 x 3 convolution."""

from dataclasses import dataclass, field

import jax
from jaxtyping import Array, Float

from stacjax.layers.autodiff import saved
from stacjax.layers.dense import Affine, add_bias
from stacjax.layers.forms import replaceable
from stacjax.layers.grid import Grid, pad_grid


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Convolution:
    """A 3 x 3 convolution with zeros beyond the grid: `layer` of each cell's `neighbourhoods`."""

    layer: Affine
    wrap: bool = field(metadata={"static": True})

    def __call__(self, x: Grid) -> Float[Array, "batch rows cols features"]:
        return convolve(x, self.layer, self.wrap)


@replaceable
def convolve(x: Grid, layer: Affine, wrap: bool) -> Float[Array, "batch rows cols features"]:
    kernel = layer.kernel.astype(x.dtype).reshape(3, 3, x.shape[-1], -1)
    padded = pad_grid(x, 1, wrap, "constant")
    axes = "NHWC", "HWIO", "NHWC"
    y = jax.lax.conv_general_dilated(padded, kernel, (1, 1), "VALID", dimension_numbers=axes)
    return saved(add_bias(y, layer.bias))
