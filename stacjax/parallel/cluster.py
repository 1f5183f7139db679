"""Joining a cluster, and leaving it promptly when a process is lost."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import jax
import numpy as np

from stacjax.errors import ClusterError
from stacjax.parallel import hosts, slurm
from stacjax.parallel.config import Cluster
from stacjax.parallel.runtime import compile_independently, prepare_jax
from stacjax.terminal import console

_LEAVING_SECONDS = 10


def join_cluster(cluster: Cluster) -> None:
    """Connect to the other processes, before JAX first computes. Only process 0 then prints.

    If they have not all come within `cluster.start_seconds`, this process ends with a message.
    JAX cannot be interrupted while it waits, so that is no exception.
    """
    if not (cluster.auto or cluster.address):
        return
    compile_independently()
    prepare_jax()
    # JAX's preemption service swallows SIGTERM. Training has a handler of its own.
    jax.config.update("jax_enable_preemption_service", False)
    manual: dict = {
        "cluster_detection_method": "deactivate",
        # JAX would listen on every interface.
        "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", cluster.address),
    }
    options: dict = {"local_device_ids": slurm.own_gpus()} if cluster.auto else manual
    watchdog = _exit_after(
        cluster.start_seconds,
        f"error: Not every process joined {cluster.address or 'the cluster'} within "
        f"{cluster.start_seconds} s. Start the same command on every host, check that each can "
        "reach process 0, or raise --cluster.start-seconds. Without --cluster.auto, process 0 "
        "listens only on its address, unless JAX_COORDINATOR_BIND_ADDRESS gives another.\n",
    )
    try:
        jax.distributed.initialize(
            cluster.address,
            cluster.processes,
            cluster.process,
            initialization_timeout=cluster.start_seconds + _LEAVING_SECONDS,
            heartbeat_timeout_seconds=cluster.silence_seconds,
            **options,
        )
        counts = np.bincount([device.process_index for device in jax.devices()]).tolist()
    except (ValueError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot join a cluster: {str(error).rstrip('.')}. Where none can be detected, give "
            "--cluster.address, --cluster.processes and --cluster.process."
        ) from error
    finally:
        watchdog.cancel()
    if len(set(counts)) > 1:
        raise ClusterError(f"The processes have {counts} devices. Give each as many.")
    hosts.gather(None)  # The first exchange connects, and will not wait long for a late process.
    console.quiet = console.quiet or not hosts.is_primary()


@contextmanager
def membership(cluster: Cluster) -> Iterator[None]:
    """Join for the length of a command, after which the process is to end."""
    join_cluster(cluster)
    try:
        yield
    except BaseException:
        if hosts.count() > 1:
            # At exit JAX waits minutes for the others, which may be waiting for this one.
            _exit_after(_LEAVING_SECONDS)
        raise


def _exit_after(seconds: float, message: str = "") -> threading.Timer:
    def leave() -> None:
        print(message, end="", file=sys.stderr, flush=True)
        os._exit(1)

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()
    return timer
