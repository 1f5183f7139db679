"""Random workloads, and stacjax's own training step and forecast on them."""

import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from experiments.speed.cases import CHECKED_STEPS, TOTAL_STEPS, Case, Workload
from stacjax.fields.predictor import Predictor
from stacjax.layers.backend import on_accelerator
from stacjax.layers.spectral import fourier_matrices, suits_matrices
from stacjax.layers.stencil import STENCIL_SIZE
from stacjax.parallel.devices import Devices, compute_dtype
from stacjax.stac.model import STAC
from stacjax.stac.objective import StacObjective
from stacjax.stac.training_data import TrainingData
from stacjax.training.budget import Budget, dispatch_length
from stacjax.training.profiling import trace_steps
from stacjax.training.step import Stepper, example_keys

_VARIANTS: dict[str, dict] = {
    "stacjax": {},
    "stacjax-remat": {"remat": True},
    "stacjax-unrolled": {"unroll": 1000},
}
_WINDOWS, _PRODUCT_SIDE = 24, 1024


def build_objective(case: Case) -> StacObjective:
    dtype = compute_dtype(case.config.training.precision)
    network = STAC(case.config.model, case.horizon, case.wrap, dtype)
    return StacObjective(network, case.config.loss, case.history, complete=True)


def make_workload(case: Case) -> Workload:
    """Random data, and random weights, since a fresh decoder would hide the network's output."""
    training = case.config.training.settled()
    devices = Devices.for_batch(training.batch)
    rng, objective = np.random.default_rng(0), build_objective(case)
    patch, segment = objective.model.layout(case.history, *case.grid)
    frames, channels = _WINDOWS + case.history + case.horizon, case.channels
    inputs, series = case.history * channels, 2 * segment * channels

    def noise(deviation: float, *shape: int) -> np.ndarray:
        return deviation * rng.standard_normal(shape, np.float32)

    def weight(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        return noise(0.5 / leaf.shape[0] ** 0.5 if leaf.ndim == 2 else 0.1, *leaf.shape)

    stencil = (2, STENCIL_SIZE, STENCIL_SIZE, inputs, case.horizon * channels)
    linear = {
        "stencil": noise(0.1 / inputs**0.5, *stencil),
        "spread": 1 + noise(0.1, case.horizon, channels),
        "whitening": noise(series**-0.5, series, series),
        "trust": np.ones((), np.float32),
    }
    clock = noise(0.5, frames + segment, case.clock_terms)
    clock[:, 0] = 1
    climatology = noise(0.02, case.clock_terms, channels, *case.grid)
    climatology[0] += 0.5
    data: dict = {
        "anomalies": noise(1, frames, channels, *case.grid),
        "clock": clock,
        "static": noise(1, *case.grid, 2 * channels),
        "area": 1 + noise(0.1, *case.grid),
        "lead_weights": linear["spread"] ** -2,
        "climatology": climatology,
        "scale": np.full(channels, 0.1, np.float32),
        "linear": linear,
    }
    weights = jax.tree.map(
        weight, jax.eval_shape(objective.init, jax.random.key(0), TrainingData(**data))
    )

    steps = dispatch_length(training)
    batches = rng.integers(_WINDOWS, size=(steps, training.batch))
    mixup = [
        objective.mixup(
            example_keys(0, n, batches[n % steps]), np.float32(n / TOTAL_STEPS), segment
        )
        for n in range(CHECKED_STEPS)
    ]
    tokens = weights["model"]["position"].shape[1:3]
    return Workload(
        case,
        jax.default_backend(),
        str(devices),
        patch,
        segment,
        fourier_matrices(*tokens) if suits_matrices(*tokens) else (),
        data,
        weights,
        batches,
        np.stack(mixup),
    )


class Contender:
    """The `Stepper` that `fit` trains with, and the `Predictor` that a model forecasts with."""

    def __init__(self, work: Workload, name: str, devices: Devices | None = None) -> None:
        data, self._batches = TrainingData(**work.data), work.batches
        case = work.case.with_model(**_VARIANTS[name])
        objective, training = build_objective(case), case.config.training.settled()
        self._dtype = objective.model.dtype
        self._devices = devices = devices or Devices.for_batch(training.batch)
        self.stepper = Stepper(objective, work.weights, data, training, 0, devices)
        self.state = devices.replicate(self.stepper.initial_state())
        params = work.weights["model"] | {"linear": data.linear}
        self.predictor = Predictor(objective.model, params, work.data["static"])
        frames = work.batches[0, :, None] + np.arange(case.history + case.horizon)
        past = np.moveaxis(work.data["anomalies"][frames[:, : case.history]], 2, -1)
        self.inputs = devices.distribute((past, data.clock[frames]))

    def train(self) -> Callable[[], np.ndarray]:
        """One step for each batch."""
        self.state, metrics = self.stepper.advance(self.state, self._batches, TOTAL_STEPS)
        jax.block_until_ready(self.state)
        loss: PyTree = metrics["loss"]
        return lambda: self._devices.first(loss)

    def forecast(self) -> Callable[[], np.ndarray]:
        """One forecast of the first batch for each step."""
        for _ in self._batches:
            frames = self.predictor.on_devices(self._devices, *self.inputs)
        frames.block_until_ready()
        return lambda: np.concatenate(np.asarray(frames))[: self._batches.shape[1], ..., 0, :]

    def trace(self, folder: Path) -> None:
        trace_steps(self.stepper, self._batches.ravel(), Budget(len(self._batches)), folder)

    def peak_flops(self) -> float:
        """The best rate of large matrix products on all the devices, in this precision."""
        side = _PRODUCT_SIDE * (8 if on_accelerator() else 1)
        square = self._devices.replicate(np.ones((side, side), self._dtype))
        product = self._devices.map(lambda _, matrix: matrix @ matrix)
        seconds = timeit.repeat(
            lambda: product(None, square).block_until_ready(), number=1, repeat=9
        )
        return 2 * side**3 * len(self._devices) / min(seconds)

    def device_bytes(self) -> int | None:
        return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
