"""How much memory there is to train in."""

import jax
import psutil


def device_memory() -> int:
    """The bytes that one device can hold. CPU devices all share the host's."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit") or psutil.virtual_memory().total


def free_host_memory() -> int:
    return psutil.virtual_memory().available
