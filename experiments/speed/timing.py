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
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from experiments.speed.cases import CHECKED_STEPS, Case, Workload
from stacjax.errors import StacjaxError

Row = dict[str, Any]

# How far a contender's losses and forecast may be from stacjax's, relative to the largest value.
_TOLERANCES = {"float32": 1e-4, "bfloat16": 3e-2}

_contender: Any = None


class MismatchError(StacjaxError):
    """A contender computes something other than stacjax does."""


def platform() -> str:
    """JAX's default backend, asked in another process so that this one holds no device."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(_backend).result()


def compare(
    case: Case,
    names: list[str],
    tasks: list[str],
    repeats: int,
    cache: Path | None = None,
    trace: Path | None = None,
) -> Iterator[Row]:
    """A row for each task and contender. The first name is stacjax, which the others must match."""
    with ExitStack() as stack:
        folder = cache or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spawn = multiprocessing.get_context("spawn")
        workers = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _use_cache, (folder,)))
            for name in names
        }
        work = workers[names[0]].submit(_make_workload, case).result()
        for started in [worker.submit(_start, name, work) for name, worker in workers.items()]:
            started.result()
        for task in tasks:
            yield from _time_task(workers, work, task, repeats)
        if trace:
            workers[names[0]].submit(_call, "trace", trace).result()


def _time_task(
    workers: dict[str, ProcessPoolExecutor], work: Workload, task: str, repeats: int
) -> Iterator[Row]:
    def each(function: Callable, *arguments: object, together: bool = False) -> dict[str, Any]:
        if together:
            futures = {name: w.submit(function, *arguments) for name, w in workers.items()}
            return {name: future.result() for name, future in futures.items()}
        return {name: w.submit(function, *arguments).result() for name, w in workers.items()}

    # A GPU's host has cores enough for all to compile at once.
    calls = -(-CHECKED_STEPS // len(work.batches)) if task == "train" else 1
    first = each(_run, task, together=work.platform != "cpu")
    warm_up = [first, *(each(_run, task) for _ in range(max(calls - 1, work.platform != "cpu")))]
    results = {
        name: np.concatenate([call[name][1] for call in warm_up[:calls]]) for name in workers
    }
    differences = differences_from_first(results, work, task)
    rounds = [each(_run, task) for _ in range(repeats)]
    memory, training = each(_peak_bytes), work.case.config.training
    flops = peak = None
    if "torch-eager" in workers:
        flops = workers["torch-eager"].submit(_call, "flops", task).result()
        peak = workers["stacjax"].submit(_call, "peak_flops").result()
    for name in workers:
        seconds = [timed[name][0] for timed in rounds]
        slowest, median, fastest = work.batches.size / np.quantile(seconds, [1, 0.5, 0])
        yield {
            "task": task,
            "precision": training.precision,
            "contender": name,
            "samples_per_s": median,
            "slowest_samples_per_s": slowest,
            "fastest_samples_per_s": fastest,
            "compile_s": max(first[name][0] - float(np.median(seconds)), 0),
            "peak_gb": memory[name] / 1e9,
            "gflop_per_sample": flops and flops / 1e9,
            "share_of_peak": flops and peak and flops * median / peak,
            "difference": differences[name],
            "batch": training.batch,
            "device": work.device,
        }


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


def _run(task: str) -> tuple[float, np.ndarray]:
    """A task waits for the device, and returns a reader of its losses or a slice of its frames."""
    start = time.perf_counter()
    read = _call(task)
    return time.perf_counter() - start, read()


def _peak_bytes() -> int:
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _contender.device_bytes() or resident * (1 if sys.platform == "darwin" else 1024)
