"""The order in which training meets its examples."""

import grain
import numpy as np
from jaxtyping import Int


def shuffled_batches(
    examples: Int[np.ndarray, " examples"], batch: int, seed: int
) -> grain.MapDataset:
    """Endless batches of example numbers, shuffled anew each epoch.

    Item n is the batch of step n, so a run resumes from its step count alone. The frames stay on
    the device, which gathers each window from its number.
    """
    return grain.MapDataset.source(examples.tolist()).shuffle(seed).repeat().batch(batch)
