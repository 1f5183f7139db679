"""Forecasts of scaled arrays, spread over the devices."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from jaxtyping import Array, Float, PyTree

from stacjax.layers.grouped import map_groups
from stacjax.stac.model import STAC
from stacjax.training.devices import Devices


class Predictor:
    """A network, with its parameters kept on the devices."""

    def __init__(self, network: STAC, params: PyTree, static: Float[np.ndarray, "..."]) -> None:
        self._network, self._arrays = network, (params, static)
        self._shared: dict[Devices, PyTree] = {}

    def __call__(
        self,
        history: Float[np.ndarray, "batch history rows cols channels"],
        clock: Float[np.ndarray, "batch frames terms"],
    ) -> Float[np.ndarray, "batch leads rows cols channels"]:
        """Forecast every frame of `clock` that follows the history."""
        devices = Devices.for_batch(len(history))
        dealt: PyTree = devices.deal((history, clock))
        frames = np.asarray(self.on_devices(devices, *dealt))
        return frames.reshape(-1, *frames.shape[2:])[: len(history)]

    def on_devices(self, devices: Devices, history: Array, clock: Array) -> Array:
        """The same, from and to arrays as `devices.deal` makes them. Does not wait."""
        if devices not in self._shared:
            self._shared[devices] = devices.share(self._arrays)
        return _mapped(self._network, devices)(self._shared[devices], history, clock)


@lru_cache(maxsize=16)
def _mapped(network: STAC, devices: Devices) -> Callable:
    def forecast(shared: tuple, history: Array, clock: Array) -> Array:
        (params, static), leads = shared, clock.shape[1] - history.shape[1]
        return map_groups(
            lambda part: network.apply(
                {"params": params}, part[0], leads, clock=part[1], static=static
            ),
            (history, clock),
            network.cpu_batch(*history.shape[1:]),
        )

    return devices.map(forecast)
