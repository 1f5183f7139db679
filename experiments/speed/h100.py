"""An H100 that is only described. XLA compiles for it, without autotuning, and runs nothing."""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.topologies import get_topology_desc

from stacjax.errors import InputError
from stacjax.parallel.devices import Devices, Tree

# The SXM model with 80 GB, in the fields of XLA's GpuDeviceInfoProto.
_CHIP = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_978_434_048,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "threads_per_warp": 32,
    "threads_per_block_limit": 2**10,
    "threads_per_core_limit": 2**11,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{major: 9}",
}


class DescribedH100(Devices):
    """Calling a function that it has mapped returns the compiled program, in place of a result."""

    def __init__(self) -> None:
        super().__init__(1)
        chip = " ".join(f"{name}: {value}" for name, value in _CHIP.items())
        target = (
            f'platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3" '
            f"dnn_version_info {{major: 9 minor: 10}} gpu_device_info {{{chip}}}"
        )
        try:
            gpu = get_topology_desc(platform="cuda", topology="1x1x1", target_config=target)
        except (RuntimeError, NotImplementedError) as error:
            raise InputError(
                f"JAX cannot describe a GPU ({error}). On Python 3.12 or later, run: "
                'pip install -e ".[cuda]"'
            ) from error
        self._devices = gpu.devices

    def map(self, function: Callable, donate: bool = False) -> Callable:
        mapped: Any = super().map(function, donate)
        return lambda *arrays: mapped.lower(*self.share(arrays)).compile()

    def share(self, tree: Tree) -> Tree:
        return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), tree)
