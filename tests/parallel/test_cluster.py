"""Real processes on 127.0.0.1, with virtual CPU devices."""

import json
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import stacjax
from stacjax.training.checkpoints import Checkpoints

pytestmark = [pytest.mark.accuracy, pytest.mark.skipif(sys.platform != "linux", reason="signals")]

# Seven examples leave one of four devices padded, and 15 test windows two processes uneven.
SETTINGS = (
    "--history 3 --horizon 4 --training.batch 7 "
    "--model.width 12 --model.fourier-layers 1 --model.solver euler"
)
COUNT_READS = """
from stacjax.data.piece import Alignment
read = Alignment.read
def counted(self, *cuts):
    block = read(self, *cuts)
    print("frames read:", block.shape[1])
    return block
Alignment.read = counted
"""


def at_step(step, action):
    """Code that makes a process do something once, when training has got this far."""
    return f"""
import os
from stacjax.training.progress import ProgressBar
def update(self, step, status, done=[]):
    if step >= {step} and not done:
        done.append({action})
ProgressBar.update = update
"""


def kill_at(step, number):
    return at_step(step, f"os.kill(os.getpid(), {int(number)})")


class Launcher:
    def __init__(self, folder, cache):
        self.folder, self.cache, self.started = folder, cache, []

    def start(self, command, devices, before="", **variables):
        env = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), "PYTHONUNBUFFERED": "1"}
        env |= {"JAX_COMPILATION_CACHE_DIR": str(self.cache), **variables}
        env["PYTHONPATH"] = str(Path(stacjax.__file__).parent.parent)
        # A shell's background job ignores Ctrl-C, and so do its children.
        heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        script = f"{heed}\n{before}\nfrom stacjax.cli import main\nmain()"
        process = subprocess.Popen(
            [sys.executable, "-c", script, *command.split()],
            cwd=self.folder,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.started.append(process)
        return process

    def cluster(self, command, before=("", ""), more=("", ""), **variables):
        """Start processes of two devices each, of a cluster of two."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command += f" --cluster.address 127.0.0.1:{port} --cluster.processes 2 --cluster.process"
        return [
            self.start(f"{command} {number} {more[number]}", 2, code, **variables)
            for number, code in enumerate(before)
        ]

    def weights(self, run):
        return Checkpoints(self.folder / run / "checkpoints").load({"training": None})[1]

    def log(self, run):
        lines = (self.folder / run / "metrics.jsonl").read_text().splitlines()
        frame = pd.DataFrame(map(json.loads, lines)).set_index("step")
        return frame.drop(columns=["data", "seconds", "samples_per_s"])

    def assert_close(self, run, other):
        pd.testing.assert_frame_equal(self.log(run), self.log(other), rtol=1e-5, atol=0)
        scores = [pd.read_csv(self.folder / name / "scores.csv") for name in (run, other)]
        pd.testing.assert_frame_equal(*scores, rtol=1e-5, atol=1e-5)

    def assert_identical(self, run, other):
        jax.tree.map(np.testing.assert_array_equal, self.weights(run), self.weights(other))


def finish(*processes, status=0):
    printed = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [status] * len(processes), printed
    return printed


def train(out, steps=40, data="air.nc"):
    return f"train {data} --out {out} --steps {steps} {SETTINGS}"


@pytest.fixture(scope="module")
def launcher(tmp_path_factory, compilation_cache, waves):
    launcher = Launcher(tmp_path_factory.mktemp("cluster"), compilation_cache)
    waves().to_netcdf(launcher.folder / "air.nc")
    yield launcher
    for process in launcher.started:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def unbroken(launcher):
    """Runs on one device, on four, and in two processes, and what the last two printed."""
    finish(launcher.start(train("one"), 1), launcher.start(train("four"), 4))
    return finish(*launcher.cluster(train("two"), before=(COUNT_READS, COUNT_READS)))


def test_stac_is_the_same_on_one_device_on_four_and_in_two_processes(launcher, unbroken):
    launcher.assert_close("four", "one")
    launcher.assert_close("two", "one")
    assert "4 x cpu in 2 processes" in unbroken[0]
    assert "--training.batch 8 would use them all" in unbroken[0]
    assert "frames read: 45\n" in unbroken[0]
    assert "frames read: 45\n" in unbroken[1]
    assert "Scores" not in unbroken[1]


def test_two_processes_that_stream_and_accumulate_give_the_same(launcher, unbroken):
    command = train("streamed") + " --training.micro-batch 1"
    scratch = str(launcher.folder / "scratch")
    finish(*launcher.cluster(command, STACJAX_MEMORY_GB="0", STACJAX_SCRATCH=scratch))
    launcher.assert_close("streamed", "one")


def test_two_processes_whose_devices_hold_strips_give_the_same(launcher, unbroken):
    options = " --training.precision float32 --training.learning-rate 0.005"
    command = train("strips") + options + " --training.steps-per-dispatch 5"
    finish(*launcher.cluster(command, STACJAX_AS_ACCELERATOR="1"))
    pd.testing.assert_frame_equal(launcher.log("strips"), launcher.log("one"), rtol=1e-3, atol=0)


def test_two_processes_agree_on_a_time_limit(launcher, unbroken):
    finish(*launcher.cluster(f"train air.nc --out timed --minutes 0.01 --profile {SETTINGS}"))
    assert launcher.log("timed").index[-1] == 5
    assert len(list((launcher.folder / "timed/profile").rglob("perfetto*"))) == 1


def test_stnn_is_the_same_on_one_device_on_four_and_in_two_processes(launcher):
    stacjax.simulate_lorenz().iloc[:60, :9].to_csv(launcher.folder / "table.csv")
    command = "series table.csv --horizon 5 --steps 20 --batch 7 --out {}.csv".format
    dump = """
import numpy as np
from stacjax.training.step import Stepper
from stacjax.tables.methods import ensemble
from stacjax.tables import trials
advance, forecasts = Stepper.advance, trials.network_forecasts
def advanced(self, *arguments):
    state, metrics = advance(self, *arguments)
    np.save("{0}_losses", self.devices.first(metrics["loss"])[:20])
    return state, metrics
def kept(*arguments):
    np.save("{0}_network", result := forecasts(*arguments))
    return result
Stepper.advance, trials.network_forecasts = advanced, kept
""".format
    finish(*(launcher.start(command(n), n, dump(n)) for n in (1, 4)))
    finish(*launcher.cluster(command(2), before=(dump(2), "")))
    for name in (4, 2):
        for part in ("losses", "network"):
            ours, alone = (np.load(launcher.folder / f"{n}_{part}.npy") for n in (name, 1))
            np.testing.assert_allclose(ours, alone, rtol=1e-5, atol=1e-5)
        tables = [pd.read_csv(launcher.folder / f"{n}.csv") for n in (name, 1)]
        pd.testing.assert_frame_equal(*tables, rtol=1e-5, atol=1e-5)


def test_ctrl_c_between_validations_resumes_to_identical_weights(launcher, unbroken):
    (printed,) = finish(launcher.start(train("c"), 4, kill_at(20, signal.SIGINT)), status=130)
    assert "Stopped by SIGINT at step 30, and saved in c." in printed
    assert "Resuming from step 30" in finish(launcher.start(train("c"), 4))[0]
    launcher.assert_identical("c", "four")


def test_sigterm_to_one_process_stops_both_and_any_cluster_resumes(launcher, unbroken):
    stopped = launcher.cluster(train("term"), before=("", kill_at(10, signal.SIGTERM)))
    assert "Stopped by SIGTERM at step 20" in finish(*stopped, status=143)[0]
    subprocess.run(["cp", "-r", "term", "to_one"], cwd=launcher.folder, check=True)
    assert "Resuming from step 20" in finish(*launcher.cluster(train("term")))[0]
    launcher.assert_identical("term", "two")
    assert "Resuming from step 20" in finish(launcher.start(train("to_one"), 1))[0]
    launcher.assert_close("to_one", "two")


def test_one_process_resumes_as_two(launcher, unbroken):
    finish(launcher.start(train("to_two"), 1, kill_at(10, signal.SIGTERM)), status=143)
    assert "Resuming from step 20" in finish(*launcher.cluster(train("to_two")))[0]
    launcher.assert_close("to_two", "one")


def test_twenty_kills_at_random_moments_change_nothing(launcher):
    """It saves after every dispatch, so that most kills cut a save short."""
    command = train("{}", 600) + " --training.checkpoint-seconds {}"
    finish(launcher.start(command.format("spared", 60), 2))
    rng, saved, cut_short = random.Random(0), Checkpoints(launcher.folder / "k/checkpoints"), 0
    for kill in range(20):
        before, process = max(saved.steps(), default=0), launcher.start(command.format("k", 0), 2)
        if kill % 4 == 0:
            time.sleep(rng.uniform(0, 6))
        else:
            while max(saved.steps(), default=0) <= before and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.5))
        process.kill()
        (printed,) = finish(process, status=-signal.SIGKILL)
        assert "error" not in printed
        cut_short += any((launcher.folder / "k/checkpoints").glob("*tmp*"))
    assert "Resuming" in finish(launcher.start(command.format("k", 60), 2))[0]
    launcher.assert_identical("k", "spared")
    print(f"{cut_short} kills cut a save short")
    assert cut_short > 2
    names = [{p.name for p in (launcher.folder / run).iterdir()} for run in ("k", "spared")]
    assert names[0] == names[1]


def test_a_full_disk_stops_every_process_and_the_checkpoint_before_stands(launcher, unbroken):
    """A limit on the size of files stands in for the disk: the log fits, and the weights do not."""
    limit = f"__import__('resource').setrlimit({resource.RLIMIT_FSIZE}, (4096, 4096))"
    command = train("full") + " --training.checkpoint-seconds 0"
    printed = finish(*launcher.cluster(command, before=(at_step(20, limit), "")), status=1)
    step = Checkpoints(launcher.folder / "full/checkpoints").steps()[0]
    for text in printed:
        assert "Cannot write to full: File too large." in text
        assert f"resumes from step {step}." in text
        assert "\nerror: " in f"\n{text}"
    assert 0 < step < 40
    finish(*launcher.cluster(train("full")))
    launcher.assert_identical("full", "two")


def test_a_damaged_checkpoint_is_trained_again(launcher, unbroken):
    subprocess.run(["cp", "-r", "four", "damaged"], cwd=launcher.folder, check=True)
    for file in (launcher.folder / "damaged/checkpoints/40/model").rglob("d/*"):
        file.write_bytes(file.read_bytes()[:10])
    assert "step 40 is damaged" in finish(launcher.start(train("damaged"), 4))[0]
    launcher.assert_identical("damaged", "four")


@pytest.mark.parametrize("number", [0, 1])
def test_a_process_that_never_starts_ends_the_other(launcher, number):
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = f"--cluster.address 127.0.0.1:{free.getsockname()[1]} --cluster.processes 2"
    command = f"{train('alone')} {cluster} --cluster.process {number} --cluster.start-seconds 2"
    assert "Not every process joined" in finish(launcher.start(command, 2), status=1)[0]
    assert not (launcher.folder / "alone").exists()


@pytest.mark.parametrize(
    ("victim", "number"), [(1, signal.SIGKILL), (0, signal.SIGKILL), (1, signal.SIGSTOP)]
)
def test_a_process_that_dies_or_hangs_ends_the_other(launcher, unbroken, victim, number):
    out, before = f"lost_{victim}_{number.name}", ["", ""]
    before[victim] = kill_at(10, number)
    processes = launcher.cluster(train(out) + " --cluster.silence-seconds 10", before)
    os.waitid(os.P_PID, processes[victim].pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    printed = processes[1 - victim].communicate(timeout=10 + 15)[0]
    processes[victim].kill()
    assert processes[1 - victim].returncode
    assert "lost contact with another" in printed or "another task died" in printed


@pytest.mark.parametrize(
    ("before", "more", "message"),
    [
        ("", "--seed 1", "Process 1 has other settings"),
        ("import os; os.chdir('..')", "", "No such file or folder: air.nc"),
    ],
)
def test_a_fault_on_one_host_is_reported_by_both(launcher, before, more, message):
    processes = launcher.cluster(train("odd"), before=("", before), more=("", more))
    assert all(message in printed for printed in finish(*processes, status=1))
    assert not (launcher.folder / "odd").exists()


def test_a_second_run_on_a_folder_in_use_harms_nothing(launcher, unbroken):
    first = launcher.start(train("busy"), 4, kill_at(10, signal.SIGSTOP))
    os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    assert "Another run is using busy" in finish(launcher.start(train("busy"), 4), status=1)[0]
    first.send_signal(signal.SIGCONT)
    finish(first)
    launcher.assert_identical("busy", "four")
