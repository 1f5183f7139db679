"""What the host does differently for a CPU and for an accelerator, chosen in one place.

The forms of the layers, inside a compiled program, are chosen in `stacjax.layers`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from stacjax.layers.backend import on_accelerator


@dataclass(frozen=True)
class Platform:
    """How work is best handed to one kind of device."""

    steps_per_dispatch: int
    """Optimiser steps in one call to the devices, by default."""
    readers: int
    """Threads that read training windows ahead of the devices."""
    shares_host_memory: bool
    """Whether all the devices draw on the host's memory, so that one array can serve them all."""
    takes_whole_share: bool
    """Whether a device takes all its examples at once, or only as many as its cache holds."""
    uses_every_device: bool
    """Whether all devices take part in a batch, or the fewest that are as fast as all."""
    grows_batch: bool
    """Whether the default batch and learning rate grow until the devices are busy."""
    may_have_bfloat16: bool
    most_run_singly: int
    """Up to so many windows run one by one sooner than a program for all of them compiles."""
    compiler_options: Mapping[str, int | str]


CPU = Platform(
    steps_per_dispatch=5,
    readers=1,
    shares_host_memory=True,
    takes_whole_share=False,
    uses_every_device=False,
    grows_batch=False,
    may_have_bfloat16=False,
    most_run_singly=128,
    compiler_options={
        "xla_cpu_prefer_vector_width": 512,  # XLA otherwise fills half of each AVX-512 register.
        "xla_backend_optimization_level": 1,  # As fast to run, and a third faster to compile.
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",  # Each core has its work.
    },
)
ACCELERATOR = Platform(
    steps_per_dispatch=50,
    readers=4,
    shares_host_memory=False,
    takes_whole_share=True,
    uses_every_device=True,
    grows_batch=True,
    may_have_bfloat16=True,
    most_run_singly=0,
    compiler_options={},
)


def platform() -> Platform:
    """The kind of device in use. Asking starts JAX, so `prepare_jax` must come first."""
    return ACCELERATOR if on_accelerator() else CPU
