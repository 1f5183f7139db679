"""What Slurm has given this task, read from its environment: GPUs, neighbours and a disk."""

import os
import re
from pathlib import Path

import psutil

from stacjax.errors import ClusterError


def tasks_on_node() -> int:
    """How many tasks `srun` started on this node. Without `srun`, one."""
    # "2(x3),1" is two tasks on each of three nodes, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return counts[int(os.environ.get("SLURM_NODEID", 0))] if counts else 1


def own_gpus() -> list[int] | None:
    """This task's GPUs, by their places among those that it sees. None leaves the choice to JAX.

    JAX takes the one GPU numbered as the task is on its node. There is no such GPU if the task
    sees only its own, and the others stay idle if the node has more GPUs than tasks.
    """
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    # Open MPI's processes inherit the variables of the one task that starts them on a node.
    chosen = "JAX_LOCAL_DEVICE_IDS" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ
    if chosen or not visible or "SLURM_STEP_TASKS_PER_NODE" not in os.environ:
        return None
    seen, tasks = len(visible.split(",")), tasks_on_node()
    asked = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # As in "h100:2".
    if seen == 1 or asked == str(seen):
        return list(range(seen))
    if seen < tasks:
        raise ClusterError(
            f"{tasks} tasks share this node's {seen} GPUs. Ask for --ntasks-per-node={seen}, or "
            "for --gpus-per-task=1."
        )
    each, place = seen // tasks, int(os.environ["SLURM_LOCALID"])
    return list(range(place * each, (place + 1) * each))


def scratch_folder() -> Path | None:
    """The job's temporary folder, if this is a job and it has one on a disk."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    for name in filter(None, (os.environ.get("SLURM_TMPDIR"), os.environ.get("TMPDIR"), "/tmp")):
        folder = Path(name).resolve()
        if os.access(folder, os.W_OK) and not _in_memory(folder):
            return folder
    return None


def _in_memory(folder: Path) -> bool:
    """Files there would count against the job's memory limit."""
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[path] for path in (folder, *folder.parents) if path in kinds), None)
    return kind in ("tmpfs", "ramfs", "rootfs")
