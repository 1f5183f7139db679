"""Starting, signalling and comparing runs of the command in real processes on 127.0.0.1.

They fork from one that has done the imports, and draw no report.
"""

import json
import multiprocessing
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import jax
import numpy as np
import pandas as pd
import psutil

from stacjax.training.checkpoints import Checkpoints

PROCESS = """
import atexit, os, signal, sys, traceback, jax
from stacjax.cli import main
from stacjax.fields import results

os.dup2(pipe.fileno(), 1), os.dup2(pipe.fileno(), 2)
os.chdir({folder!r}), os.environ.update({variables!r})
sys.stdout.reconfigure(line_buffering=True)
sys.dont_write_bytecode = True  # A limit on the size of files would cut it short.
# A shell's background job ignores Ctrl-C, and so do its children.
signal.signal(signal.SIGINT, signal.default_int_handler)
for name, value in {options!r}.items():
    jax.config.update(name, value)
results.write_report = lambda *_: None
{before}
# A forked process would skip the end of a program: the error, and then JAX's wait for the others.
try:
    main({arguments!r})
except SystemExit as ending:
    if isinstance(ending.code, int):
        raise
    print(ending.code)
    sys.exit(1)
except Exception:
    traceback.print_exc()
    sys.exit(2)
finally:
    atexit._run_exitfuncs()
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


def read_all(file):
    with file:
        return file.read()


class Launcher:
    def __init__(self, folder, cache):
        self.folder, self.cache, self.outputs = folder, cache, {}
        self.readers = ThreadPoolExecutor(8)
        self.forks = multiprocessing.get_context("forkserver")
        self.forks.set_forkserver_preload(
            ["pytest", "stacjax.cli", "stacjax.fields.fitting", "netCDF4"]
        )

    def start(self, command, devices=1, before="", **variables):
        options = {
            "jax_platforms": "cpu",
            "jax_disable_most_optimizations": True,  # Compiling costs more than these runs.
            "jax_num_cpu_devices": devices,
            "jax_compilation_cache_dir": str(self.cache),
            "jax_persistent_cache_min_compile_time_secs": 0,
        }
        script = PROCESS.format(
            folder=str(self.folder),
            variables=variables,
            options=options,
            before=before,
            arguments=command.split(),
        )
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = self.forks.Process(target=exec, args=(script, {"pipe": theirs}))
            process.start()
            self.outputs[process] = self.readers.submit(read_all, ours.makefile())
        return process

    def printed(self, process, seconds=300):
        process.join(seconds)
        assert not process.is_alive()
        return self.outputs[process].result()

    def finish(self, *processes, status=0):
        printed = [self.printed(process) for process in processes]
        assert [process.exitcode for process in processes] == [status] * len(processes), printed
        return printed

    def copy(self, run, other):
        shutil.copytree(self.folder / run, self.folder / other)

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

    def assert_close(self, run, other, but_for_steps=()):
        logs = [self.log(name).drop(list(but_for_steps)) for name in (run, other)]
        pd.testing.assert_frame_equal(*logs, rtol=1e-5, atol=0)
        scores = [pd.read_csv(self.folder / name / "scores.csv") for name in (run, other)]
        pd.testing.assert_frame_equal(*scores, rtol=1e-5, atol=1e-5)

    def assert_identical(self, run, other):
        jax.tree.map(np.testing.assert_array_equal, self.weights(run), self.weights(other))


def wait_until(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.01)


def is_stopped(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
