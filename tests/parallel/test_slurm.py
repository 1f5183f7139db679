import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import psutil
import pytest

from stacjax import Cluster, ClusterError, InputError, join_cluster
from stacjax.data import store
from stacjax.parallel import hosts, slurm


@pytest.fixture
def task(monkeypatch):
    """Gives the process Slurm's variables, named without their prefix, and any others."""
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": "7"})

    def become(others=(), **variables):
        os.environ.update(others)
        os.environ.update({f"SLURM_{name.upper()}": str(v) for name, v in variables.items()})

    return become


@pytest.mark.parametrize(
    ("visible", "variables", "expected"),
    [
        ("0", {"gpus_per_task": 1}, [0]),
        ("3", {}, [0]),
        ("0,1", {"gpus_per_task": "h100:2"}, [0, 1]),
        ("0,1,2,3", {}, [3]),
        ("0,1,2,3", {"gpus_per_task": 1}, [3]),
        ("4,5,6,7", {"step_tasks_per_node": "1(x2)", "localid": 0}, [0, 1, 2, 3]),
        ("a,b,c,d", {"step_tasks_per_node": "4(x2),2", "nodeid": 2, "localid": 1}, [2, 3]),
        ("", {}, None),
        ("0", {"others": {"JAX_LOCAL_DEVICE_IDS": "0"}}, None),
        ("0,1,2,3", {"others": {"OMPI_COMM_WORLD_SIZE": "8"}}, None),
    ],
)
def test_jax_is_told_the_tasks_own_gpus(task, monkeypatch, visible, variables, expected):
    def refuse(*_, local_device_ids, **options):
        asked.append(local_device_ids)
        raise ValueError("This is a mock.")

    asked = []
    monkeypatch.setattr(jax.distributed, "initialize", refuse)
    task({"CUDA_VISIBLE_DEVICES": visible}, step_tasks_per_node="4(x2)", nodeid=1, localid=3)
    task(**variables)
    with pytest.raises(ClusterError, match="This is a mock"):
        join_cluster(Cluster(auto=True))
    assert asked == [expected]


def test_gpus_are_chosen_only_under_srun_and_too_few_are_refused(task):
    task({"CUDA_VISIBLE_DEVICES": "0,1"}, localid=0)
    assert slurm.own_gpus() is None
    task(step_tasks_per_node=4)
    with pytest.raises(ClusterError, match="4 tasks share this node's 2 GPUs"):
        slurm.own_gpus()


@pytest.fixture
def mounts(monkeypatch):
    kinds = {"/": "ext4"}

    def listed(**_):
        return [SimpleNamespace(mountpoint=str(path), fstype=kind) for path, kind in kinds.items()]

    monkeypatch.setattr(psutil, "disk_partitions", listed)
    return kinds


def test_scratch_is_the_jobs_first_folder_that_is_on_a_disk(task, mounts, tmp_path):
    job, usual = tmp_path / "job", tmp_path / "memory/usual"
    usual.mkdir(parents=True)
    task({"TMPDIR": str(usual)}, tmpdir=job)
    assert slurm.scratch_folder() == usual
    mounts[usual.parent] = "tmpfs"
    assert slurm.scratch_folder() == Path("/tmp").resolve()
    mounts["/"] = "tmpfs"
    assert slurm.scratch_folder() is None
    job.mkdir()
    mounts[job] = "xfs"
    assert slurm.scratch_folder() == job
    del os.environ["SLURM_JOB_ID"]
    assert slurm.scratch_folder() is None


def test_the_scratch_disk_must_hold_every_tasks_frames(task, mounts, tmp_path, monkeypatch):
    def allocate():
        return store.allocate((1000, 10**6), np.dtype("f4"), "air.nc")

    task({"STACJAX_MEMORY_GB": "0"}, tmpdir=tmp_path, step_tasks_per_node=4)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10e9))
    assert isinstance(allocate(), store.DiskFrames)
    monkeypatch.setattr(hosts, "count", lambda: 4)
    with pytest.raises(InputError, match=f"each of this node's 4 tasks, and {tmp_path} has 9.0"):
        allocate()
    task({"STACJAX_SCRATCH": str(tmp_path / "own")})
    with pytest.raises(InputError, match=f"and {tmp_path / 'own'} has"):
        allocate()
