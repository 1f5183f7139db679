"""How examples reach the devices, and how that is done ahead of the step."""

from typing import NamedTuple

import grain
import numpy as np
from jaxtyping import Array, Int, PyTree


class Feed:
    """Brings each device what its examples need. This one has nothing to bring: `data` has all."""

    most_examples: int | None = None
    """The most that one call to the devices should carry, over all of them."""
    readers: int = 1
    """The threads that `send` can keep busy."""

    def send(self, batches: Int[np.ndarray, "steps batch"]) -> dict:
        """On the host, in any thread: arrays with an entry for each local device."""
        return {}

    def receive(self, data: PyTree, sent: dict, index: Int[Array, ""]) -> PyTree:
        """On a device: `data` as the objective needs it for one of the batches that were sent."""
        return data


class Dispatch(NamedTuple):
    """The inputs of one call to the devices."""

    examples: Int[np.ndarray, "devices steps _"]
    sent: dict


def prefetched(dispatches: grain.MapDataset, feed: Feed) -> grain.DatasetIterator:
    """The items in order. Until it is closed, each of Grain's threads keeps one ready."""
    options = grain.ReadOptions(num_threads=feed.readers, prefetch_buffer_size=max(2, feed.readers))
    iterator = iter(dispatches.to_iter_dataset(options))
    iterator.start_prefetch()
    return iterator
