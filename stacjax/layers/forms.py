"""The one place that chooses between a CPU's form of a layer and an accelerator's.

A layer is written in its plain form and marked `@replaceable`. Where the device's table has an
entry under its name, that function runs instead. It takes the same arguments and gives the same
result, and tests/layers/test_forms.py holds it to that.
"""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

import jax

from stacjax.layers import accelerator
from stacjax.layers.backend import on_accelerator
from stacjax.layers.cpu import attention, convolution, dense, groups, hints

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Forms(NamedTuple):
    """What is fastest on one kind of device."""

    replacements: dict[str, Callable]
    dense_fourier_tokens: int = 0
    """Up to this many tokens, a 2-D Fourier transform is one matrix product."""
    written_out_steps: int = 0
    """Up to this many steps, a rollout is written out. With 0 it is always a scan."""


# A CPU pays for what leaves its cache.
CPU = Forms(
    {
        "attend": attention.attend_in_blocks,
        "blur": convolution.blur_in_two_passes,
        "convolve": convolution.convolve_by_product,
        "apply_stencil": convolution.stencil_by_bands,
        "product": dense.product,
        "precise_product": dense.precise_product,
        "map_groups": groups.map_in_groups,
        "permute": hints.permute,
        "slice_start": hints.hidden_start,
        "zero_unless": hints.skip_unless,
        "share_trace": jax.jit,
    }
)

# An accelerator pays for each kernel that it launches.
ACCELERATOR = Forms(
    {
        "normed_pair": accelerator.normed_pair_by_one_product,
        "local_moments": accelerator.moments_in_one_pass,
        "combine": accelerator.combine_by_sum,
        "stored": jax.lax.optimization_barrier,
    },
    dense_fourier_tokens=640,  # Here the product takes about as long as a launch.
    written_out_steps=12,
)


def chosen_forms() -> Forms:
    return ACCELERATOR if on_accelerator() else CPU


def replaceable(plain: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run the device's replacement for this function, if it has one."""

    @wraps(plain)
    def chosen(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        return chosen_forms().replacements.get(plain.__name__, plain)(*arguments, **options)

    return chosen
