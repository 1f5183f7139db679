"""The docs' `sbatch` script, run by a mock Slurm as two processes on 127.0.0.1.

The processes are numbered as a TPU pod may number them: JAX's 0 is the coordinator's 1.
"""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import stacjax

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="signals")]

ROOT = Path(__file__).parents[2]

SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
export SLURM_NTASKS=2 SLURM_STEP_NODELIST=127.0.0.1 SLURM_STEP_TASKS_PER_NODE=2 SLURM_NODEID=0
for n in 0 1; do
  SLURM_PROCID=$n SLURM_LOCALID=$n timeout 300 "$@" --steps 40 --history 3 --horizon 2 \
    --training.batch 4 --model.width 4 --model.fourier-layers 1 --model.no-temporal \
    --model.no-cache --model.no-channel-attention --loss.ssim 0 --loss.adversarial 0 &
  tasks+=($!)
done
worst=0
for task in "${tasks[@]}"; do wait "$task"; status=$?; ((status > worst)) && worst=$status; done
exit $worst
"""

STACJAX = """
import os, signal, jax
from jax._src.clusters import SlurmCluster
from jax._src.lib import xla_client
from stacjax.cli import main
from stacjax.training.progress import ProgressBar

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

def on_loopback(*_, initialize=jax.distributed.initialize, **options):
    address = SlurmCluster.get_coordinator_address(1, os.environ["JAX_COORDINATOR_PORT"])
    assert SlurmCluster.is_env_present() and address.startswith("127.0.0.1:")
    task = SlurmCluster.get_process_id()
    options |= {"cluster_detection_method": "deactivate", "coordinator_bind_address": address}
    initialize(address, SlurmCluster.get_process_count(), task, **options)
    say("task", task, "is process", jax.process_index(), "with", options["local_device_ids"])

def renumbered(make=xla_client.make_cpu_client, **options):
    return make(**options | {"node_id": 1 - options["node_id"]})

def time_limit(self, step, status):
    if step >= 10 and "SLURM_RESTART_COUNT" not in os.environ:
        os.kill(os.getpid(), signal.SIGTERM)

jax.distributed.initialize, xla_client.make_cpu_client = on_loopback, renumbered
ProgressBar.update = time_limit
main()
"""


def test_the_documented_job_saves_at_its_time_limit_requeues_and_resumes(
    waves, compilation_cache, tmp_path
):
    script = re.search(
        r"```sh\n(#!/bin/bash\n.*?)```", (ROOT / "docs/devices.md").read_text(), re.S
    )
    for folder in (".venv/bin", "slurm", "era5", "disk"):
        (tmp_path / folder).mkdir(parents=True)
    programs = {
        "job": script[1],
        "slurm/srun": SRUN,
        "slurm/scontrol": '#!/bin/sh\necho "scontrol $*"',
        ".venv/bin/activate": 'PATH="$PWD/.venv/bin:$PATH"',
        ".venv/bin/stacjax": f"#!{sys.executable}{STACJAX}",
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o700)
    waves().to_netcdf(tmp_path / "era5/air.nc")

    def sbatch(**variables):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        variables |= {
            "PATH": f"{tmp_path / 'slurm'}:{os.environ['PATH']}",
            "PYTHONPATH": ROOT,
            "SLURM_JOB_ID": 7,
            "SLURM_CPUS_PER_TASK": 1,
            "SLURM_TMPDIR": tmp_path / "disk",
            "CUDA_VISIBLE_DEVICES": "0,1,2,3",
            "STACJAX_MEMORY_GB": 0,
            "JAX_PLATFORMS": "cpu",
            "JAX_DISABLE_MOST_OPTIMIZATIONS": 1,
            "JAX_NUM_CPU_DEVICES": 1,
            "JAX_COORDINATOR_PORT": port,
            "JAX_COMPILATION_CACHE_DIR": compilation_cache,
        }
        env = os.environ | {name: str(value) for name, value in variables.items()}
        job = subprocess.run("./job", cwd=tmp_path, env=env, capture_output=True, text=True)
        return job.returncode, job.stdout + job.stderr

    status, printed = sbatch()
    assert status == 143, printed
    assert "task 0 is process 1 with [0, 1]" in printed
    assert "task 1 is process 0 with [2, 3]" in printed
    assert "scontrol requeue 7" in printed
    step = re.search(r"Stopped by SIGTERM at step (\d+), and saved", printed)[1]

    status, printed = sbatch(SLURM_RESTART_COUNT=1)
    assert status == 0, printed
    assert f"Resuming from step {step}." in printed
    assert "scontrol" not in printed
    assert stacjax.load(tmp_path / "runs/t2m").log[-1]["step"] == 40
