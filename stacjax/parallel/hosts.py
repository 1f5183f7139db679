"""What the processes of a cluster tell each other. With one process, nothing is sent.

Every process must make the same calls in the same order. Values are arrays, numbers, strings and
None, in lists and in dicts with string keys.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import TypeVar

import jax
import numpy as np
from flax.serialization import msgpack_restore, msgpack_serialize
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from stacjax.errors import ClusterError, InputError, StacjaxError
from stacjax.parallel import slurm

Value = TypeVar("Value")


def count() -> int:
    """The number of processes. Outside a cluster, asking does not start JAX."""
    return jax.process_count() if jax.distributed.is_initialized() else 1


def index() -> int:
    return jax.process_index() if count() > 1 else 0


def is_primary() -> bool:
    """Whether this is the one process that writes files."""
    return index() == 0


def on_this_node() -> int:
    """How many of the processes share this machine's memory and disk. Only Slurm tells."""
    return slurm.tasks_on_node() if count() > 1 else 1


def share_of(length: int) -> slice:
    """This process's part of so many things. Of too few, the primary still gets one."""
    return slice(math.ceil(length * index() / count()), math.ceil(length * (index() + 1) / count()))


def gather(value: Value) -> list[Value]:
    """Each process's value, in order."""
    return [value] if count() == 1 else _exchange(value)


def broadcast(value: Value, source: int = 0) -> Value:
    """The value that the source has; by default, the primary."""
    return value if count() == 1 else _exchange(value if index() == source else None)[source]


def summed(tree: Value) -> Value:
    """The sum over the processes, in the tree's own precision. A process may give an empty one."""
    return reduce(lambda a, b: jax.tree.map(np.add, a, b), filter(None, gather(tree)))


def require_same(what: str, value: str) -> None:
    """Refuse to go on if the processes disagree, for their exchanges would not match."""
    values = gather(value)
    if odd := [number for number, other in enumerate(values) if other != values[0]]:
        raise ClusterError(
            f"Process {odd[0]} has other {what} than process 0. Run the same command, on the same "
            "files, on every host."
        )


@contextmanager
def together() -> Iterator[None]:
    """An error that one process meets in this block stops all, at their next exchange."""
    try:
        yield
    except (StacjaxError, OSError) as error:
        if count() > 1 and not isinstance(error, ClusterError):
            _exchange(str(error), failed=True)
        raise
    gather(None)


@contextmanager
def in_contact() -> Iterator[None]:
    """Around a wait for other processes, where a failure of the runtime means that one is lost.

    JAX has no type for that: it raises a plain `ValueError`, or its general `JaxRuntimeError`.
    """
    try:
        yield
    except (ValueError, jax.errors.JaxRuntimeError) as error:
        out_of_memory = getattr(error, "error_code_string", None) == "RESOURCE_EXHAUSTED"
        if count() == 1 or out_of_memory:
            raise
        raise ClusterError(
            f"Process {index()} lost contact with another, which has died or cannot be reached. "
            f"Start the same command on every host to resume. ({str(error)[:300]})"
        ) from error


def _exchange(value: object, failed: bool = False) -> list:
    """Each process's value. One that has `failed` sends its message, and the others raise."""
    own = b"" if value is None else msgpack_serialize({"value": value})
    if len(own) >= 2**31:
        raise InputError("A message between hosts is over 2 GB. Use a smaller grid or model.")
    with in_contact():
        sizes, failures = process_allgather(np.array([len(own), failed], np.int32)).T
        messages = _exchange_bytes(own, sizes)
    values = [msgpack_restore(message)["value"] if message else None for message in messages]
    if failures.any() and not failed:
        raise ClusterError(f"Process {failures.argmax()} stopped: {values[failures.argmax()]}")
    return values


def _exchange_bytes(own: bytes, sizes: np.ndarray) -> list[bytes]:
    """Each process's bytes, given how many each has."""
    length = max(4096, 1 << int(sizes.max()).bit_length())  # Each length is compiled anew.
    words = np.frombuffer(own.ljust(length, b"\0"), np.uint32)
    senders = np.count_nonzero(sizes)
    if senders > 1:
        rows = list(process_allgather(words))
    else:
        rows = len(sizes) * [broadcast_one_to_all(words, bool(own)) if senders else words]
    return [row.tobytes()[:size] if size else b"" for row, size in zip(rows, sizes, strict=True)]
