"""The Fourier neural operator of the neuraloperator package, trained on a STAC task's anomalies."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from jaxtyping import Float, Int
from neuralop.models import FNO

from experiments.speed.torch_contender import keep_freed_memory

_BATCH, _WIDTH, _MODES = 8, 32, 12
_CHECKS = 40


def train_fno(
    anomalies: Float[np.ndarray, "frames channels rows cols"],
    area: Float[np.ndarray, "rows cols"],
    windows: Int[np.ndarray, " windows"],
    history: int,
    horizon: int,
    rate: float,
    seconds: float,
) -> Iterator[tuple[float, Callable[[np.ndarray], np.ndarray]]]:
    """From time to time, the seconds spent on training so far and the forecast of any windows.

    It maps the history to every lead at once, by AdamW on the area-weighted squared error, with a
    rate that falls along a cosine over `seconds`.
    """
    keep_freed_memory()
    torch.manual_seed(0)
    began, rng = time.perf_counter(), np.random.default_rng(0)
    frames, weight = torch.tensor(anomalies), torch.tensor(area / area.mean(), dtype=torch.float32)
    channels = frames.shape[1]
    network = FNO((_MODES, _MODES), history * channels, horizon * channels, _WIDTH)
    optimiser = torch.optim.AdamW(network.parameters(), rate)

    def forecast(starts: np.ndarray) -> torch.Tensor:
        past = frames[starts[:, None] + np.arange(history)]
        return network(past.flatten(1, 2)).unflatten(1, (horizon, channels))

    spent, due = 0.0, 0.0
    while spent < seconds:
        optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * spent / seconds)) / 2
        starts = rng.choice(windows, _BATCH)
        truth = frames[starts[:, None] + history + np.arange(horizon)]
        (weight * (forecast(starts) - truth) ** 2).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        spent = time.perf_counter() - began
        if spent >= min(due, seconds):
            yield spent, torch.no_grad()(lambda starts: forecast(starts).numpy())
            # Checks are close together at first, when a short record has its best weights.
            began, due = time.perf_counter() - spent, spent + min(spent / 4, seconds / _CHECKS)
