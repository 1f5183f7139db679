"""Timing contenders in turn, each in a process of its own.

A process each gives every contender its own peak memory and an empty compilation cache, and keeps
one framework's idle threads out of the other's way.
"""

import importlib
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.speed.cases import CHECKED_STEPS, Case, Workload
from stacjax.errors import StacjaxError

Row = dict[str, Any]

# How far a contender's losses and forecast may be from stacjax's, relative to the largest value.
_TOLERANCES = {"float32": 1e-4, "bfloat16": 3e-2}

_contender: Any = None


class MismatchError(StacjaxError):
    """A contender computes something other than stacjax does."""


class _Round(NamedTuple):
    seconds: float
    result: np.ndarray
    """The losses, or a slice of the frames."""
    peak_bytes: int


def platform() -> str:
    """JAX's default backend, asked in another process so that this one holds no device."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(_backend).result()


def compare(
    cases: dict[str, Case],
    names: list[str],
    tasks: list[str],
    repeats: int,
    cache: Path | None = None,
    traces: Path | None = None,
) -> Iterator[Row]:
    """A row for each case, task and contender. The first is stacjax, which the rest must match.

    The cases compile at once, and nothing is timed until all have. One that fails is raised last.
    """
    with ExitStack() as stack:
        folder = cache or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spawn = multiprocessing.get_context("spawn")

        def worker() -> ProcessPoolExecutor:
            return stack.enter_context(ProcessPoolExecutor(1, spawn, _use_cache, (folder,)))

        with ThreadPoolExecutor(len(cases)) as threads:
            ready = {
                label: threads.submit(_Race, case, {name: worker() for name in names}, tasks)
                for label, case in cases.items()
            }
        for label in sorted(ready, key=lambda label: ready[label].exception() is not None):
            race = ready[label].result()
            for task in tasks:
                yield from ({"case": label} | row for row in race.rows(task, repeats))
            if traces:
                race.ask(names[0], "trace", traces / label)


class _Race:
    """A case's contenders, compiled, checked against each other, and ready to be timed."""

    def __init__(
        self, case: Case, workers: dict[str, ProcessPoolExecutor], tasks: list[str]
    ) -> None:
        self._workers = workers
        self._work = work = workers["stacjax"].submit(_make_workload, case).result()
        for started in [worker.submit(_start, name, work) for name, worker in workers.items()]:
            started.result()
        self._first: dict[str, dict] = {}
        self._differences: dict[str, dict[str, float]] = {}
        for task in tasks:
            self._warm_up(task)

    def ask(self, name: str, method: str, *arguments: object) -> Any:  # noqa: ANN401
        return self._workers[name].submit(_call, method, *arguments).result()

    def rows(self, task: str, repeats: int) -> Iterator[Row]:
        work, training = self._work, self._work.case.config.training
        rounds = [self._each(task) for _ in range(repeats)]
        flops = peak = None
        if "torch-eager" in self._workers:
            flops, peak = self.ask("torch-eager", "flops", task), self.ask("stacjax", "peak_flops")
        for name in self._workers:
            seconds = [timed[name].seconds for timed in rounds]
            slowest, median, fastest = work.batches.size / np.quantile(seconds, [1, 0.5, 0])
            first = self._first[task][name]
            yield {
                "task": task,
                "precision": training.precision,
                "contender": name,
                "samples_per_s": median,
                "slowest_samples_per_s": slowest,
                "fastest_samples_per_s": fastest,
                "compile_s": max(first.seconds - float(np.median(seconds)), 0),
                "peak_gb": first.peak_bytes / 1e9,
                "gflop_per_sample": flops and flops / 1e9,
                "share_of_peak": flops and peak and flops * median / peak,
                "difference": self._differences[task][name],
                "batch": training.batch,
                "device": work.device,
            }

    def _warm_up(self, task: str) -> None:
        work, gpu = self._work, self._work.platform != "cpu"
        calls = -(-CHECKED_STEPS // len(work.batches)) if task == "train" else 1
        # A GPU's host has cores enough for all to compile at once.
        self._first[task] = first = self._each(task, together=gpu)
        rounds = [first, *(self._each(task) for _ in range(max(calls - 1, gpu)))][:calls]
        results = {name: np.concatenate([each[name].result for each in rounds]) for name in first}
        self._differences[task] = differences_from_first(results, work, task)

    def _each(self, task: str, together: bool = False) -> dict[str, _Round]:
        if together:
            futures = {name: worker.submit(_run, task) for name, worker in self._workers.items()}
            return {name: future.result() for name, future in futures.items()}
        return {name: worker.submit(_run, task).result() for name, worker in self._workers.items()}


def differences_from_first(
    results: dict[str, np.ndarray], work: Workload, task: str
) -> dict[str, float]:
    """Raises if any is too large. A second step's loss also checks the gradient and optimiser."""
    checked = {n: r[:CHECKED_STEPS] if task == "train" else r for n, r in results.items()}
    ours, precision = next(iter(checked.values())), work.case.config.training.precision
    tolerance = _TOLERANCES[precision]
    differences = {
        n: float(np.abs(r - ours).max() / np.abs(ours).max()) for n, r in checked.items()
    }
    for name, difference in differences.items():
        if not difference <= tolerance:
            raise MismatchError(f"{name} differs from stacjax by {difference:.1e} in its {task}.")
    return differences


def _use_cache(folder: Path) -> None:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "jax")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "torch")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share the GPU.


def _backend() -> str:
    import jax

    return jax.default_backend()


def _make_workload(case: Case) -> Workload:
    from experiments.speed.jax_contender import make_workload

    return make_workload(case)


def _start(name: str, work: Workload) -> None:
    global _contender
    framework = "torch" if name.startswith("torch") else "jax"
    module = importlib.import_module(f"experiments.speed.{framework}_contender")
    _contender = module.Contender(work, name)


def _call(method: str, *arguments: object) -> Any:  # noqa: ANN401
    return getattr(_contender, method)(*arguments)


def _run(task: str) -> _Round:
    """A task waits for the device, and returns a reader of its result."""
    start = time.perf_counter()
    read = _call(task)
    return _Round(time.perf_counter() - start, read(), _peak_bytes())


def _peak_bytes() -> int:
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _contender.device_bytes() or resident * (1 if sys.platform == "darwin" else 1024)
