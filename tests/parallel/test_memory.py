from types import SimpleNamespace

import psutil
import pytest

from stacjax.parallel import hosts, memory
from stacjax.parallel.memory import memory_available, memory_limit

UNLIMITED = 9223372036854771712


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Lays out control groups on a machine that has 1000 bytes, with 900 available."""
    machine = SimpleNamespace(total=1000, available=900)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)

    def lay_out(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return lay_out


SLURM_V2 = {
    "membership": "0::/slurm/job_7/step_0/task_0",
    "slurm/job_7/step_0/task_0/memory.max": "max",
    "slurm/job_7/step_0/memory.max": 400,
    "slurm/job_7/step_0/memory.current": 50,
    "slurm/job_7/memory.max": 500,
    "slurm/job_7/memory.current": 450,
    "slurm/job_7/memory.stat": "anon 200\nfile 250\nshmem 100\nactive_file 50\ninactive_file 100",
}
SLURM_V1 = {
    "membership": "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/task_0\n0::/",
    "memory/other/memory.limit_in_bytes": 1,
    "memory/memory.limit_in_bytes": UNLIMITED,
    "memory/slurm/job_7/task_0/memory.limit_in_bytes": UNLIMITED,
    "memory/slurm/job_7/memory.limit_in_bytes": 400,
    "memory/slurm/job_7/memory.usage_in_bytes": 300,
    "memory/slurm/job_7/memory.stat": "inactive_file 0\ntotal_inactive_file 120",
}
CONTAINER = {
    "membership": "4:memory:/docker/abc",
    "memory/memory.limit_in_bytes": 300,
    "memory/memory.usage_in_bytes": 310,
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (SLURM_V2, (400, 200)),
        (SLURM_V1, (400, 220)),
        (CONTAINER, (300, 0)),
        ({"membership": "0::/", "memory.max": 5000, "memory.current": 10}, (1000, 900)),
        ({}, (1000, 900)),
    ],
)
def test_the_tightest_limit_counts_and_cached_files_do_not(groups, files, expected):
    groups(files)
    assert (memory_limit(), memory_available()) == expected


def test_only_the_tasks_of_a_cluster_divide_the_memory(groups, monkeypatch):
    groups(SLURM_V2)
    monkeypatch.setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2)")
    assert memory_limit() == 400
    monkeypatch.setattr(hosts, "count", lambda: 8)
    assert (memory_limit(), memory_available()) == (100, 50)
