"""Getting a record's anomalies to the devices: all at once if they fit, or window by window."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float, Int

from stacjax.data.anomalies import Anomalies
from stacjax.data.record import Record
from stacjax.data.store import blocks
from stacjax.parallel import hosts
from stacjax.parallel.devices import Devices, join_strips, own_examples
from stacjax.parallel.memory import device_memory, memory_available
from stacjax.parallel.platform import platform
from stacjax.stac.training_data import TrainingData
from stacjax.training.feed import Feed

_VALUES_A_DISPATCH = 2**24
# With cycles this many times an anomaly's size, float32 still gives the anomaly to 1e-4.
_LARGEST_CYCLES = 300


class Strips(Feed):
    """Each device keeps a strip of every frame, so together they hold the record once.

    In a step, each gathers its strip of all the windows, and one exchange hands it its own
    windows whole. Any window can thus go to any device, and the batches are those of one device.
    """

    def __init__(self, anomalies: Anomalies, length: int, devices: Devices) -> None:
        self._length, self._devices = length, devices
        frames, values = anomalies.shape[0], math.prod(anomalies.shape[1:])
        width = math.ceil(values / len(devices))
        strips = np.empty((devices.local, frames, width), np.float32)
        for block in blocks(np.arange(frames), values):
            flat = anomalies.images(block).reshape(len(block), values)
            flat = np.pad(flat, ((0, 0), (0, -values % len(devices))))
            strips[:, block] = rearrange(flat, "t (d strip) -> d t strip", strip=width)[devices.own]
        self._strips = devices.scatter(strips)

    def send(self, batches: Int[np.ndarray, "steps batch"]) -> dict:
        starts = self._devices.replicate(self._devices.pad(batches).clip(0))
        return {"strips": self._strips, "starts": starts}

    def receive(self, data: TrainingData, sent: dict, index: Int[Array, ""]) -> TrainingData:
        starts, image = sent["starts"][index], data.anomalies.shape[1:]
        strips = jax.vmap(
            lambda start: jax.lax.dynamic_slice_in_dim(sent["strips"], start, self._length)
        )(starts)
        windows = join_strips(strips)[..., : math.prod(image)]
        return data._replace(anomalies=windows.reshape(-1, *image), starts=own_examples(starts))


class Stream(Feed):
    """Each host reads its own devices' windows from the record's file, and the devices scale them.

    Only where float32 is too coarse for that does the host scale them.
    """

    def __init__(self, anomalies: Anomalies, length: int, devices: Devices) -> None:
        self._anomalies, self._length, self._devices = anomalies, length, devices
        windows = max(1, _VALUES_A_DISPATCH // (length * math.prod(anomalies.shape[1:])))
        self.most_examples = windows * len(devices)
        self.readers = platform().readers
        scaler, self._scaling = anomalies.scaler, None
        cycles = np.nansum(np.abs(scaler.coefficients[1:]), 0) / scaler.scale
        if anomalies.record.frames.dtype == np.float32 and cycles.max() < _LARGEST_CYCLES:
            # The mean goes first, which is exact; what rounding left of it joins the cycles.
            mean, rest = scaler.coefficients[0].astype(np.float32), scaler.coefficients.copy()
            rest[0] -= mean
            scaling = mean, rest.astype(np.float32), scaler.scale.astype(np.float32)
            self._scaling = devices.replicate(scaling)

    def send(self, batches: Int[np.ndarray, "steps batch"]) -> dict:
        starts = self._devices.shard(batches).clip(0)
        frames = starts[..., None] + np.arange(self._length)
        source = self._anomalies.record.frames if self._scaling else self._anomalies
        windows = source[frames.ravel()].reshape(*frames.shape, *source.shape[1:])
        sent = self._devices.scatter({"windows": windows, "starts": starts})
        return sent | {"scaling": self._scaling}

    def receive(self, data: TrainingData, sent: dict, index: Int[Array, ""]) -> TrainingData:
        windows, starts = sent["windows"][index], sent["starts"][index]
        if sent["scaling"]:
            clock = data.clock[starts[:, None] + np.arange(self._length)[None]]
            windows = _to_anomalies(windows, clock, *sent["scaling"])
        images = rearrange(windows, "windows time rows cols v -> (windows time) v rows cols")
        return data._replace(anomalies=images, starts=starts)


def choose_feed(record: Record, devices: Devices) -> type[Stream | Strips] | None:
    """None if each device can simply hold all the frames. Every host makes the same choice."""
    if not all(hosts.gather(fits_on_devices(record, devices))):
        return Stream
    return None if platform().shares_host_memory or len(devices) == 1 else Strips


def fits_on_devices(record: Record, devices: Devices) -> bool:
    """A CPU reads the record's file as fast as it needs to, so only an accelerator gains."""
    if platform().shares_host_memory:
        return isinstance(record.frames, np.ndarray)
    room = min(device_memory(), memory_available() / devices.local) / 3
    return 4 * math.prod(record.frames.shape) / len(devices) < room


def _to_anomalies(
    windows: Float[Array, "windows time rows cols channels"],
    clock: Float[Array, "windows time terms"],
    mean: Float[Array, "rows cols channels"],
    rest: Float[Array, "terms rows cols channels"],
    scale: Float[Array, " channels"],
) -> Float[Array, "windows time rows cols channels"]:
    """`Scaler.to_anomalies`, with the climatology in two parts."""
    cycles = jnp.tensordot(clock, rest, 1, precision="highest")
    return (windows - mean[None, None] - cycles) / scale[None, None, None, None]
