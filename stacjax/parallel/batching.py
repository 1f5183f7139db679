"""Many windows through one compiled program, with the host's work done while the devices run."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Int, PyTree

from stacjax.parallel.devices import Devices
from stacjax.parallel.platform import platform

Item = TypeVar("Item")

_READERS = 2
_MOST_VALUES_ON_THE_HOST = 2**25
_FEW_VALUES = 2**21


class Batches(NamedTuple):
    """Windows by number, in batches of one shape, so that one program takes them all."""

    devices: Devices
    numbers: Int[np.ndarray, "batches devices each"]
    """They count up. Those past the last window only fill the last batch."""

    @classmethod
    def of(cls, count: int, most: int, values: int) -> "Batches":
        """`count` windows of so many `values`, at `most` a device, over the local devices."""
        wanted = min(count, jax.local_device_count())
        if platform().shares_host_memory:
            wanted = min(wanted, max(1, _MOST_VALUES_ON_THE_HOST // values))
        return cls.over(Devices.for_batch(wanted), count, most)

    @classmethod
    def singly_if_few(cls, count: int, most: int, values: int) -> "Batches":
        """The same, unless a CPU would take longer to compile that than to run each window alone.

        The program for one window has usually been compiled before.
        """
        if count > platform().most_run_singly or count * values > _FEW_VALUES:
            return cls.of(count, most, values)
        return cls.over(Devices.for_batch(1), count, 1)

    @classmethod
    def over(cls, devices: Devices, count: int, most: int) -> "Batches":
        """The fewest batches on these devices, and then the least padding."""
        batches = math.ceil(count / (devices.local * most))
        shape = batches, devices.local, math.ceil(count / (devices.local * batches))
        return cls(devices, np.arange(math.prod(shape)).reshape(shape))


def pipelined(
    read: Callable[[Item], PyTree], run: Callable[[PyTree], PyTree], items: Iterable[Item]
) -> Generator[PyTree, None, None]:
    """`run(read(item))` for each item, as NumPy arrays. `run` must not wait for the devices.

    While the caller has one result, the devices compute the next, and threads read those after it.
    """
    with ThreadPoolExecutor(_READERS) as readers:
        unread = (readers.submit(read, item) for item in items)
        reading, running = deque(islice(unread, _READERS)), deque[PyTree]()
        while reading:
            running.append(jax.copy_to_host_async(run(reading.popleft().result())))
            reading.extend(islice(unread, 1))
            if len(running) > 1:
                yield jax.device_get(running.popleft())
        yield from map(jax.device_get, running)
