"""Everything that knows there may be several devices. `pmap` appears nowhere else."""

import inspect
import math
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Int, Shaped

from stacjax.parallel import hosts
from stacjax.parallel.platform import platform
from stacjax.parallel.runtime import prepare_jax

Tree = TypeVar("Tree")

PADDING = -1
"""The number of an example that only fills a batch, and weighs nothing."""

_AXIS = "devices"
_AMPERE = 8.0
_CACHE_LINE = 64


def compute_dtype(precision: str) -> DTypeLike:
    """The dtype for a `TrainingConfig.precision`."""
    fast = precision == "bfloat16" or (precision == "auto" and _has_bfloat16())
    return jnp.bfloat16 if fast else jnp.float32


def _has_bfloat16() -> bool:
    """TPUs have, and NVIDIA's GPUs since Ampere. An older one would only emulate it."""
    if not platform().may_have_bfloat16:
        return False
    capability = str(getattr(jax.local_devices()[0], "compute_capability", ""))
    return not (re.fullmatch(r"\d+\.\d+", capability) and float(capability) < _AMPERE)


def in_full_precision(function: Callable) -> Callable:
    """Without this, a GPU rounds float32 factors to TF32, and a TPU to bfloat16."""
    return jax.default_matmul_precision("highest")(function)


def sum_over_devices(tree: Tree) -> Tree:
    """Inside a mapped function, add a tree up over the devices in a single all-reduce."""
    flat, unravel = ravel_pytree(tree)
    return unravel(jax.lax.pmean(flat, _AXIS) * jax.lax.axis_size(_AXIS))


def join_strips(strips: Shaped[Array, "batch _frames _strip"]) -> Shaped[Array, "_each _ _values"]:
    """Inside a mapped function: from a strip of every example, all of this device's examples."""
    return jax.lax.all_to_all(strips, _AXIS, split_axis=0, concat_axis=2, tiled=True)


def own_examples(examples: Int[Array, " batch"]) -> Int[Array, " _each"]:
    """Inside a mapped function: this device's part of a padded batch, as `shard` splits it."""
    return examples.reshape(jax.lax.axis_size(_AXIS), -1)[jax.lax.axis_index(_AXIS)]


def _across_hosts(mapped: Callable) -> Callable:
    """The first call traces the function, and a fault in that is no lost host."""
    traced = False

    def call(*arguments: object) -> object:
        nonlocal traced
        with hosts.in_contact() if traced else nullcontext():
            result = mapped(*arguments)
        traced = True
        return result

    return call


def _put_in_place(tree: Tree, sharding: NamedSharding) -> Tree:
    """Devices that share the host's memory all read one copy."""
    arrays = jax.tree.map(_aligned, tree) if platform().shares_host_memory else tree
    return jax.device_put(arrays, sharding, may_alias=True)


def _aligned(array: ArrayLike) -> np.ndarray:
    """A copy that XLA can use in place, for it starts on a cache line."""
    array = np.asarray(array)
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, offset=-memory.ctypes.data % _CACHE_LINE)
    copy[...] = array
    return copy


@hosts.in_contact()
def wait_for(tree: Tree) -> Tree:
    """Return once the devices have computed it."""
    return jax.block_until_ready(tree)


@hosts.in_contact()
@jax.jit
def copy(tree: Tree) -> Tree:
    """A copy on the same devices, which outlives the tree's donation. Does not wait."""
    return jax.tree.map(jnp.copy, tree)


class Devices:
    """The devices that share each batch: some or all of the local ones, or those of every host.

    The arrays that they take and give have an entry for each of the `local` ones.
    """

    def __init__(self, count: int | None = None, every_host: bool = False) -> None:
        self._hosts = hosts.count() if every_host else 1
        self._devices = own = jax.local_devices()[:count]
        self.local = len(own)
        self.own = slice(0, self.local)  # The places of this host's devices among all of them.
        if self._hosts > 1:
            self._devices = sorted(jax.devices(), key=lambda device: device.process_index)
            self.own = hosts.share_of(len(self))
        self._mesh = Mesh(np.array(own), (_AXIS,))
        self._apart = NamedSharding(self._mesh, PartitionSpec(_AXIS))
        self._count_votes = self.map(lambda _, vote: jax.lax.psum(vote, _AXIS))

    @classmethod
    def for_training(cls, batch: int) -> "Devices":
        """In a cluster, every host's devices."""
        return cls(every_host=True) if hosts.count() > 1 else cls.for_batch(batch)

    @classmethod
    @cache
    def for_batch(cls, batch: int) -> "Devices":
        """Every local accelerator, or the fewest CPU devices that take the batch as fast as all."""
        prepare_jax()
        if platform().uses_every_device:
            return cls()
        each = math.ceil(batch / jax.local_device_count())
        return cls(math.ceil(batch / each))

    def __len__(self) -> int:
        return len(self._devices)

    def __str__(self) -> str:
        spread = f" in {self._hosts} processes" if self._hosts > 1 else ""
        return f"{len(self)} x {self._devices[0].device_kind}{spread}"

    def map(self, function: Callable, donate: bool = False) -> Callable:
        """Compile `function` for every device.

        Its first argument comes from `share`, and the others from `replicate` and `shard`. With
        `donate`, a call uses the second one up.
        """
        axes = (None,) + (0,) * (len(inspect.signature(function).parameters) - 1)
        donated = (1,) if donate else ()
        function = in_full_precision(function)
        mapped = jax.pmap(
            function, _AXIS, in_axes=axes, devices=self._devices, donate_argnums=donated
        )
        if self._hosts > 1:  # Under jit, pmap would take this host's devices for all there are.
            return _across_hosts(mapped)
        if options := dict(platform().compiler_options):
            return jax.jit(mapped, donate_argnums=donated, compiler_options=options)
        return mapped

    def share(self, tree: Tree) -> Tree:
        """Read-only arrays for every device. CPU devices all read the same memory."""
        return _put_in_place(tree, NamedSharding(self._mesh, PartitionSpec()))

    def replicate(self, tree: Tree) -> Tree:
        """A copy on each device."""
        stacked = jax.tree.map(lambda x: np.broadcast_to(x, (self.local, *np.shape(x))), tree)
        return jax.device_put(stacked, self._apart, may_alias=False)

    def distribute(self, tree: Tree) -> Tree:
        """Split each array's first axis among the devices, repeating entries to make it even."""

        def split(array: np.ndarray) -> np.ndarray:
            each = math.ceil(len(array) / self.local)
            return np.resize(array, (self.local, each, *array.shape[1:]))

        return jax.device_put(jax.tree.map(split, tree), self._apart)

    def scatter(self, tree: Tree) -> Tree:
        """Send each entry of the arrays' first axis to its device."""
        return _put_in_place(tree, self._apart)

    @hosts.in_contact()
    def first(self, tree: Tree) -> Tree:
        """The first device's copy, as NumPy arrays."""
        return jax.tree.map(lambda x: np.array(x.addressable_data(0)).reshape(x.shape[1:]), tree)

    def poll(self, vote: Callable[[], bool]) -> Callable[[], bool]:
        """Whether any host votes yes now. Only calling the result waits for the devices."""
        own = vote()
        if self._hosts == 1:
            return lambda: own
        count = self._count_votes(None, np.full(self.local, own, np.int32))
        return lambda: bool(self.first(count))

    def pad(self, examples: Int[np.ndarray, "steps batch"]) -> Int[np.ndarray, "steps padded"]:
        """With padding at the end of each batch, so that it divides among the devices."""
        spare = ((0, 0), (0, -examples.shape[1] % len(self)))
        return np.pad(examples, spare, constant_values=PADDING).astype(np.int32)

    def shard(self, examples: Int[np.ndarray, "steps batch"]) -> Int[np.ndarray, "devices steps _"]:
        """The local devices' examples in each step, with padding where they do not divide."""
        pattern = "steps (devices each) -> devices steps each"
        return rearrange(self.pad(examples), pattern, devices=len(self))[self.own]
