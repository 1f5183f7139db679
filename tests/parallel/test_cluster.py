"""Clusters, stopping and resuming, with a small network and virtual CPU devices."""

import random
import resource
import signal
import socket
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import stacjax
from stacjax.training.checkpoints import Checkpoints
from tests.parallel.launcher import Launcher, at_step, is_stopped, kill_at, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="signals")]

# Seven examples leave one of four devices padded, and 15 test windows two processes uneven.
SETTINGS = (
    "--history 3 --horizon 2 --training.batch 7 --model.width 4 --model.fourier-layers 1 "
    "--model.no-temporal --model.no-cache --model.no-channel-attention "
    "--loss.ssim 0 --loss.adversarial 0"
)
COUNT_READS = """
from stacjax.data.read.alignment import AlignedVariable
read = AlignedVariable.read
def counted(self, *cuts):
    block = read(self, *cuts)
    print("frames read:", block.shape[1])
    return block
AlignedVariable.read = counted
"""


def train(out):
    return f"train air.nc --out {out} --steps 40 {SETTINGS}"


@pytest.fixture(scope="module")
def launcher(tmp_path_factory, compilation_cache, waves):
    launcher = Launcher(tmp_path_factory.mktemp("cluster"), compilation_cache)
    waves().to_netcdf(launcher.folder / "air.nc")
    yield launcher
    for process in launcher.outputs:
        process.kill()
        process.join()


@pytest.fixture(scope="module")
def unbroken(launcher):
    """Runs on one device and in two processes, and what those two printed."""
    launcher.finish(launcher.start(train("one")))
    return launcher.finish(*launcher.cluster(train("two"), before=(COUNT_READS, COUNT_READS)))


def test_stac_is_the_same_on_one_device_and_on_four_in_two_processes(launcher, unbroken):
    launcher.assert_close("two", "one")
    assert "4 x cpu in 2 processes" in unbroken[0]
    assert "--training.batch 8 would use them all" in unbroken[0]
    assert "frames read: 45\n" in unbroken[0]
    assert "frames read: 45\n" in unbroken[1]
    assert "Scores" not in unbroken[1]


def test_two_processes_that_stream_and_accumulate_give_the_same(launcher, unbroken):
    command = train("streamed") + " --training.micro-batch 1"
    scratch = str(launcher.folder / "scratch")
    launcher.finish(*launcher.cluster(command, STACJAX_MEMORY_GB="0", STACJAX_SCRATCH=scratch))
    launcher.assert_close("streamed", "one")


def test_two_processes_whose_devices_hold_strips_give_the_same(launcher, unbroken):
    options = " --training.precision float32 --training.learning-rate 0.005"
    command = train("strips") + options + " --training.steps-per-dispatch 5"
    launcher.finish(*launcher.cluster(command, STACJAX_AS_ACCELERATOR="1"))
    pd.testing.assert_frame_equal(launcher.log("strips"), launcher.log("one"), rtol=1e-3, atol=0)


def test_two_processes_agree_on_a_time_limit(launcher, unbroken):
    launcher.finish(
        *launcher.cluster(f"train air.nc --out timed --minutes 0.01 --profile {SETTINGS}")
    )
    assert launcher.log("timed").index[-1] == 5
    assert len(list((launcher.folder / "timed/profile").rglob("perfetto*"))) == 1


def test_stnn_is_the_same_on_one_device_and_on_four_in_two_processes(launcher):
    stacjax.simulate_lorenz().iloc[:60, :9].to_csv(launcher.folder / "table.csv")
    command = "series table.csv --horizon 5 --steps 20 --batch 7 --out {}.csv".format
    dump = """
import numpy as np
from stacjax.training.step import Stepper
from stacjax.tables.methods import ensemble
from stacjax.tables import backtest
advance, forecasts = Stepper.advance, backtest.network_forecasts
def advanced(self, *arguments):
    state, metrics = advance(self, *arguments)
    np.save("{0}_losses", self.devices.first(metrics["loss"])[:20])
    return state, metrics
def kept(*arguments):
    np.save("{0}_network", result := forecasts(*arguments))
    return result
Stepper.advance, backtest.network_forecasts = advanced, kept
""".format
    launcher.finish(launcher.start(command(1), 1, dump(1)))
    launcher.finish(*launcher.cluster(command(2), before=(dump(2), "")))
    for part in ("losses", "network"):
        ours, alone = (np.load(launcher.folder / f"{n}_{part}.npy") for n in (2, 1))
        np.testing.assert_allclose(ours, alone, rtol=1e-5, atol=1e-5)
    tables = [pd.read_csv(launcher.folder / f"{n}.csv") for n in (2, 1)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-5, atol=1e-5)


@pytest.fixture(scope="module")
def interrupted(launcher, unbroken):
    """What a run on one device printed, when Ctrl-C stopped it between two validations."""
    process = launcher.start(train("interrupted"), 1, kill_at(15, signal.SIGINT))
    return launcher.finish(process, status=130)[0]


@pytest.fixture(scope="module")
def terminated(launcher, unbroken):
    """What process 0 printed, when SIGTERM to process 1 stopped both."""
    stopped = launcher.cluster(train("terminated"), before=("", kill_at(10, signal.SIGTERM)))
    return launcher.finish(*stopped, status=143)[0]


def test_ctrl_c_resumes_to_identical_weights_and_a_second_run_meanwhile_harms_nothing(
    launcher, interrupted
):
    assert "Stopped by SIGINT at step 25, and saved in interrupted." in interrupted
    launcher.copy("interrupted", "busy")
    first = launcher.start(train("busy"), 1, kill_at(30, signal.SIGSTOP))
    wait_until(lambda: is_stopped(first), first)
    assert (
        "Another run is using busy" in launcher.finish(launcher.start(train("busy")), status=1)[0]
    )
    psutil.Process(first.pid).resume()
    assert "Resuming from step 25" in launcher.finish(first)[0]
    launcher.assert_identical("busy", "one")


def test_one_process_resumes_as_two(launcher, interrupted):
    launcher.copy("interrupted", "to_two")
    assert "Resuming from step 25" in launcher.finish(*launcher.cluster(train("to_two")))[0]
    launcher.assert_close("to_two", "one", but_for_steps=[30])  # Its means start at step 25.


def test_sigterm_to_one_process_stops_both_and_they_resume_as_one(launcher, terminated):
    assert "Stopped by SIGTERM at step 20" in terminated
    launcher.copy("terminated", "to_one")
    assert "Resuming from step 20" in launcher.finish(launcher.start(train("to_one")))[0]
    launcher.assert_close("to_one", "two")


def test_a_full_disk_stops_every_process_and_the_checkpoint_before_stands(launcher, terminated):
    """A limit on the size of files stands in for the disk: the log fits, and the weights do not."""
    launcher.copy("terminated", "full")
    limit = f"__import__('resource').setrlimit({resource.RLIMIT_FSIZE}, (4096, 4096))"
    command = train("full") + " --training.checkpoint-seconds 0"
    printed = launcher.finish(*launcher.cluster(command, before=(at_step(30, limit), "")), status=1)
    step = Checkpoints(launcher.folder / "full/checkpoints").newest_step()
    assert "Resuming from step 20" in printed[0]
    for text in printed:
        assert "Cannot write to full: File too large." in text
        assert f"resumes from step {step}." in text
        assert "error: " in text  # Orbax's threads may be in the middle of a line of their own.
    assert 20 <= step < 40
    launcher.finish(*launcher.cluster(train("full")))
    launcher.assert_identical("full", "two")


def test_kills_in_the_middle_of_saves_change_nothing(launcher, unbroken):
    """Each process gets one checkpoint further, and is killed while it writes the next."""
    command = train("killed") + " --training.checkpoint-seconds 0"
    folder, rng, cut_short = launcher.folder / "killed/checkpoints", random.Random(0), 0
    saved = Checkpoints(folder)
    for _ in range(3):
        before, process = saved.newest_step(), launcher.start(command)
        wait_until(lambda: saved.newest_step() > before and any(folder.glob("*tmp*")), process)  # noqa: B023
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        assert "error" not in launcher.finish(process, status=-signal.SIGKILL)[0]
        cut_short += any(folder.glob("*tmp*"))
    assert cut_short
    assert "Resuming" in launcher.finish(launcher.start(command))[0]
    launcher.assert_identical("killed", "one")
    names = [{p.name for p in (launcher.folder / run).iterdir()} for run in ("killed", "one")]
    assert names[0] == names[1]


SAVE_FOR_EVER = """
import itertools, pathlib, numpy as np
from stacjax.training.checkpoints import Checkpoints
saved = Checkpoints(pathlib.Path("saves"))
for step in itertools.count(saved.newest_step() + 1):
    saved.save(step, {"all": {"weights": np.full(5000, step)}})
"""


def test_twenty_kills_at_random_moments_leave_the_newest_checkpoint_whole(launcher):
    saved, rng = Checkpoints(launcher.folder / "saves"), random.Random(0)
    for _ in range(20):
        before, process = saved.newest_step(), launcher.start("", before=SAVE_FOR_EVER)
        wait_until(lambda: saved.newest_step() > before, process)  # noqa: B023
        time.sleep(rng.uniform(0, 0.3))
        process.kill()
        launcher.finish(process, status=-signal.SIGKILL)
        step, trees = saved.load({"all": None})
        assert step == saved.newest_step() == trees["all"]["weights"].min()


def test_a_damaged_checkpoint_is_trained_again(launcher, unbroken):
    launcher.copy("one", "damaged")
    for file in (launcher.folder / "damaged/checkpoints/40/model").rglob("d/*"):
        file.write_bytes(file.read_bytes()[:10])
    assert "step 40 is damaged" in launcher.finish(launcher.start(train("damaged")))[0]
    launcher.assert_identical("damaged", "one")


@pytest.mark.parametrize("number", [0, 1])
def test_a_process_that_never_starts_ends_the_other(launcher, number):
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = f"--cluster.address 127.0.0.1:{free.getsockname()[1]} --cluster.processes 2"
    command = f"{train('alone')} {cluster} --cluster.process {number} --cluster.start-seconds 2"
    assert "Not every process joined" in launcher.finish(launcher.start(command, 2), status=1)[0]
    assert not (launcher.folder / "alone").exists()


@pytest.mark.parametrize(
    ("victim", "number"), [(1, signal.SIGKILL), (0, signal.SIGKILL), (1, signal.SIGSTOP)]
)
def test_a_process_that_dies_or_hangs_ends_the_other(launcher, unbroken, victim, number):
    out, before = f"lost_{victim}_{number.name}", ["", ""]
    before[victim] = kill_at(10, number)
    processes = launcher.cluster(train(out) + " --cluster.silence-seconds 10", before)
    wait_until(lambda: is_stopped(processes[victim]), processes[victim])
    printed = launcher.printed(processes[1 - victim], 10 + 15)
    processes[victim].kill()
    assert processes[1 - victim].exitcode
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
    assert all(message in printed for printed in launcher.finish(*processes, status=1))
    assert not (launcher.folder / "odd").exists()
