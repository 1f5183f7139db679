"""Everything that knows there may be several devices. `pmap` appears nowhere else."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike
from jaxtyping import Int

Tree = TypeVar("Tree")

PADDING = -1
"""The number of an example that only fills a batch, and weighs nothing."""

_AXIS = "devices"


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def compute_dtype(precision: str) -> DTypeLike:
    """The dtype for a `TrainingConfig.precision`."""
    fast = precision == "bfloat16" or (precision == "auto" and on_accelerator())
    return jnp.bfloat16 if fast else jnp.float32


def sum_over_devices(tree: Tree) -> Tree:
    """Inside a mapped function, add a tree up over the devices in a single all-reduce."""
    flat, unravel = ravel_pytree(tree)
    return unravel(jax.lax.pmean(flat, _AXIS) * jax.lax.axis_size(_AXIS))


class Devices:
    """The devices that share each batch; all the local ones by default."""

    def __init__(self, count: int | None = None) -> None:
        self._devices = jax.local_devices()[:count]

    def __len__(self) -> int:
        return len(self._devices)

    def __str__(self) -> str:
        return f"{len(self)} x {self._devices[0].device_kind}"

    def map(self, function: Callable, donate: tuple[int, ...] = ()) -> Callable:
        """Compile `function` for every device, over arguments from `replicate` and `shard`."""
        return jax.pmap(function, _AXIS, devices=self._devices, donate_argnums=donate)

    def replicate(self, tree: Tree) -> Tree:
        """A copy on each device."""
        sharding = NamedSharding(Mesh(np.array(self._devices), (_AXIS,)), PartitionSpec(_AXIS))
        stacked = jax.tree.map(lambda x: np.broadcast_to(x, (len(self), *np.shape(x))), tree)
        return jax.device_put(stacked, sharding, may_alias=False)

    def first(self, tree: Tree) -> Tree:
        """The first device's copy, as NumPy arrays."""
        return jax.tree.map(lambda x: np.array(x.addressable_data(0)).reshape(x.shape[1:]), tree)

    def shard(self, examples: Int[np.ndarray, "steps batch"]) -> Int[np.ndarray, "devices steps _"]:
        """Deal each step's examples out, with padding where they do not divide evenly."""
        spare = ((0, 0), (0, -examples.shape[1] % len(self)))
        padded = np.pad(examples, spare, constant_values=PADDING).astype(np.int32)
        return rearrange(padded, "steps (devices each) -> devices steps each", devices=len(self))
