"""The order in which training meets its examples."""

from functools import lru_cache

import grain
import numpy as np
from jaxtyping import Int

_LARGE_BATCH = 32


def shuffled_batches(
    examples: Int[np.ndarray, " examples"], batch: int, seed: int
) -> grain.MapDataset:
    """Endless batches of example numbers, shuffled anew each epoch.

    Item n is the batch of step n, so a run resumes from its step count alone.
    """
    if batch < _LARGE_BATCH:
        return grain.MapDataset.source(examples.tolist()).shuffle(seed).repeat().batch(batch)

    # Grain shuffles one example at a time, in 10 to 50 microseconds: for a large batch, that is
    # longer than an accelerator's step.
    @lru_cache(maxsize=8)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(examples)

    def batch_of(step: int, _: object) -> np.ndarray:
        first, start = divmod(step * batch, len(examples))
        epochs, places = np.divmod(start + np.arange(batch), len(examples))
        return np.concatenate([order(first + n)[places[epochs == n]] for n in np.unique(epochs)])

    return grain.MapDataset.range(1).repeat().map_with_index(batch_of)
