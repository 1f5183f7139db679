"""The network for a run, and its forecasts of scaled arrays, spread over the devices."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree

from stacjax.data.schema import Schema
from stacjax.layers.grouped import map_groups
from stacjax.parallel.devices import Devices, compute_dtype
from stacjax.parallel.memory import device_memory
from stacjax.parallel.platform import platform
from stacjax.runs.config import Config, Task
from stacjax.stac.model import STAC

# Enough to fill an accelerator. The host holds a few such batches for each one.
_MOST_VALUES = 2**24
_SHARE_OF_MEMORY = 0.5
# High estimates of the bytes that it takes to forecast and score a window: for each of its values,
# each feature of a token, and each pair of tokens.
_BYTES_A_VALUE, _BYTES_A_FEATURE, _BYTES_A_PAIR = 256, 256, 64


def build_network(task: Task, config: Config, schema: Schema) -> STAC:
    """The network for these settings and this grid."""
    wrap = config.data.wrap and schema.grid.is_global
    return STAC(config.model, task.horizon, wrap, compute_dtype(config.training.precision))


class TrainedNetwork(struct.PyTreeNode):
    """A network and its arrays, as a function that can be an argument of a compiled program."""

    network: STAC = struct.field(pytree_node=False)
    params: PyTree
    static: Float[Array | np.ndarray, "rows cols fields"]

    def __call__(
        self,
        history: Float[Array, "batch history rows cols channels"],
        clock: Float[Array, "batch frames terms"],
    ) -> Float[Array, "batch leads rows cols channels"]:
        leads = clock.shape[1] - history.shape[1]
        return map_groups(
            lambda part: self.network.apply(
                {"params": self.params}, part[0], leads, clock=part[1], static=self.static
            ),
            (history, clock),
            self.network.cpu_batch(*history.shape[1:]),
        )


class Predictor:
    """A network, with its parameters kept on the devices."""

    def __init__(self, network: STAC, params: PyTree, static: Float[np.ndarray, "..."]) -> None:
        self.network, self.model = network, TrainedNetwork(network, params, static)
        self._shared: dict[Devices, PyTree] = {}

    def __call__(
        self,
        history: Float[np.ndarray, "batch history rows cols channels"],
        clock: Float[np.ndarray, "batch frames terms"],
    ) -> Float[np.ndarray, "batch leads rows cols channels"]:
        """Forecast every frame of `clock` that follows the history."""
        devices = Devices.for_batch(len(history))
        distributed: PyTree = devices.distribute((history, clock))
        frames = np.asarray(self.on_devices(devices, *distributed))
        return frames.reshape(-1, *frames.shape[2:])[: len(history)]

    def on_devices(self, devices: Devices, history: Array, clock: Array) -> Array:
        """The same, from and to arrays as `devices.distribute` makes them. Does not wait."""
        if devices not in self._shared:
            self._shared[devices] = devices.share(self.model)
        return _mapped(devices)(self._shared[devices], history, clock)

    def most_windows(self, history: int, leads: int, frame: tuple[int, ...]) -> int:
        """What a device takes at once: what a core's cache holds, or what fills an accelerator."""
        if not platform().takes_whole_share:
            return self.network.cpu_batch(history, *frame)
        patch, _ = self.network.layout(history, *frame[:2])
        values = (history + leads) * math.prod(frame)
        tokens = math.ceil(frame[0] / patch) * math.ceil(frame[1] / patch)
        token_bytes = _BYTES_A_FEATURE * self.network.config.width + _BYTES_A_PAIR * tokens
        room = _SHARE_OF_MEMORY * device_memory()
        fitting = int(room / (_BYTES_A_VALUE * values + tokens * token_bytes))
        return max(1, min(fitting, _MOST_VALUES // values))


@lru_cache(maxsize=16)
def _mapped(devices: Devices) -> Callable:
    def forecast(model: TrainedNetwork, history: Array, clock: Array) -> Array:
        return model(history, clock)

    return devices.map(forecast)
