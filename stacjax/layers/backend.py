"""The kind of device that programs are made for."""

import os

import jax

SWITCH = "STACJAX_AS_ACCELERATOR"
"""Set to 1 in the environment, it has a CPU take an accelerator's path."""


def on_accelerator() -> bool:
    """Whether to take an accelerator's path."""
    return os.environ.get(SWITCH) == "1" or jax.default_backend() != "cpu"


def largest_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` up to `limit`, and at least 1."""
    return max((n for n in range(1, number + 1) if number % n == 0 and n <= limit), default=1)
