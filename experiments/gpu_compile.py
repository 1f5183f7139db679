"""Compile the training step and the forecast for an H100, on a machine that needs no GPU.

    pip install -e ".[cuda]"     # on Python 3.12 or later
    python -m experiments.gpu_compile --out hlo
    python -m experiments.gpu_compile --out hlo --cases era5 small

All nine cases take about 15 minutes on two CPU cores. The times that it prints are estimates;
docs/performance.md has the method and the figures.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import jax
import tyro

from experiments.speed.cases import CASES, TOTAL_STEPS, Case, CaseName
from experiments.speed.h100 import DescribedH100
from experiments.speed.jax_contender import Contender, make_workload
from experiments.speed.kernels import cost_of
from stacjax.cli import run_command
from stacjax.data.files import replacing
from stacjax.layers.backend import SWITCH


def main(out: Path, cases: tuple[CaseName, ...] = ()) -> None:
    """Write each case's optimised HLO in bfloat16, and print what it costs.

    Args:
        out: The folder for CASE.train.hlo, one optimiser step, and CASE.forecast.hlo.
        cases: Sizes to compile; by default all.
    """
    os.environ[SWITCH] = "1"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 1)
    jax.config.update("jax_enable_compilation_cache", False)
    h100, estimates = DescribedH100(), {"train": list[float](), "forecast": list[float]()}
    print(f"{'case':<11}{'task':<9}kernels  GB moved  peak GB  estimate, ms")
    for name in cases or CASES:
        for task, program in _programs(CASES[name], h100):
            with replacing(out / f"{name}.{task}.hlo") as path:
                path.write_text(hlo := program.as_text())
            cost, peak = cost_of(hlo), _peak_bytes(program.memory_analysis())
            estimates[task].append(1e3 * cost.seconds)
            print(
                f"{name:<11}{task:<9}{cost.kernels:7}{cost.bytes / 1e9:10.2f}{peak / 1e9:9.2f}"
                f"{estimates[task][-1]:14.2f}",
                flush=True,
            )
    for task, each in estimates.items():
        print(f"{task}: geometric mean of the estimates {geometric_mean(each):.2f} ms")


def _programs(case: Case, h100: DescribedH100) -> Iterator[tuple[str, Any]]:
    work = make_workload(case.with_training(precision="bfloat16"))
    ours = Contender(work, "stacjax", h100)
    yield "train", ours.stepper.advance(ours.state, work.batches[:1], TOTAL_STEPS)
    yield "forecast", ours.predictor.on_devices(h100, *ours.inputs)


def _peak_bytes(memory: Any) -> int:  # noqa: ANN401
    arrays = memory.argument_size_in_bytes + memory.output_size_in_bytes
    return arrays - memory.alias_size_in_bytes + memory.temp_size_in_bytes


if __name__ == "__main__":
    run_command(lambda: tyro.cli(main))
