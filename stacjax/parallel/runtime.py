"""The settings of JAX that stacjax's speed depends on. A user's own settings always stand."""

import os
from contextlib import suppress

import jax
from platformdirs import user_cache_path

_MOST_CPU_DEVICES = 16
_CACHE_BYTES = 2**31
_SHARED_TUNING = "--xla_gpu_shard_autotuning"


def prepare_jax() -> None:
    """Make each CPU core a device, and keep compiled programs on disk.

    A core that works through its own examples is far faster than cores that share every small
    operation. JAX fixes its devices when it first computes, so a later call leaves them alone.
    """
    chosen = "device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and not chosen:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(cores, _MOST_CPU_DEVICES))
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):  # With a read-only home, every run compiles.
            folder = user_cache_path("stacjax", appauthor=False) / "compiled"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def compile_independently() -> None:
    """Let no process of a cluster wait for another while it compiles. Call before `prepare_jax`.

    By default XLA shares out the tuning of a program's GPU kernels among the processes, and each
    waits for the others' results. One that finds the program in its cache never sends any. That
    is the usual case on resuming, because only process 0 writes to the cache. Where the user's
    flags may keep the sharing on, the default cache is turned off instead.
    """
    flags = os.environ.get("XLA_FLAGS", "").strip()
    own_cache = jax.config.values["jax_compilation_cache_dir"] is not None
    names_a_file = flags and not flags.startswith("--")
    if _SHARED_TUNING not in flags and not names_a_file:
        os.environ["XLA_FLAGS"] = f"{flags} {_SHARED_TUNING}=false".strip()
    elif f"{_SHARED_TUNING}=false" not in flags and not own_cache:
        jax.config.update("jax_enable_compilation_cache", False)
