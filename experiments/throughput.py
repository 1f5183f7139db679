"""stacjax beside the same network and loss in PyTorch, eager and compiled, on random data.

    pip install -e ".[benchmark]"
    python -m experiments.throughput --json throughput.json
    python -m experiments.throughput --quick

All cases in float32 take 40 to 80 minutes on two CPU cores, most of it in torch.compile.
docs/performance.md has the method and the figures.
"""

import json
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import Literal

import tyro

from experiments.speed.cases import CASES, Case, CaseName
from experiments.speed.timing import Row, compare, platform
from stacjax.cli import run_command
from stacjax.data.files import replacing
from stacjax.errors import InputError

Name = Literal["stacjax", "stacjax-remat", "torch-eager", "torch-compile", "torch-cuda-graphs"]


def main(
    cases: tuple[CaseName, ...] = (),
    tasks: tuple[Literal["forecast", "train"], ...] = ("forecast", "train"),
    precisions: tuple[Literal["float32", "bfloat16"], ...] = (),
    contenders: tuple[Name, ...] = (),
    quick: bool = False,
    repeats: int = 3,
    together: int = 1,
    cache: Path | None = None,
    json: Path | None = None,
    profile: Path | None = None,
) -> None:
    """Time a training step and a forecast, and print stacjax's ratio to each contender.

    Args:
        cases: Sizes to time; by default all.
        tasks: What to time.
        precisions: By default float32 on CPU, and both on a GPU.
        contenders: Those to time beside stacjax; by default all that the device has.
        quick: Default to era5 and small in the device's usual precision: for 8 minutes on a GPU.
        repeats: Timed rounds, in each of which every contender has a turn.
        together: Cases to compile at once, on a host with many cores. They are timed in turn.
        cache: Keep compiled programs in this folder. Without it, all compile from nothing.
        json: A file for the rows, written again as each is measured.
        profile: A folder for a JAX trace of each case's training step.
    """
    if min(repeats, together) < 1:
        raise InputError("--repeats and --together must be at least 1.")
    backend = platform()
    if backend not in ("cpu", "gpu"):
        raise InputError(f"The PyTorch baseline runs on a CPU or a GPU, not on a {backend}.")
    gpu = backend == "gpu"
    usual = ["torch-eager", "torch-compile", *(["torch-cuda-graphs"] if gpu else [])]
    names = list(dict.fromkeys(["stacjax", *(contenders or usual)]))
    if any(name.startswith("torch") for name in names) and not find_spec("torch"):
        raise InputError('PyTorch is not installed. Run: pip install -e ".[benchmark]"')
    both = ("bfloat16",) if quick else ("bfloat16", "float32")
    rows: list[Row] = []
    chosen = list(cases or (("era5", "small") if quick else CASES))
    for precision in precisions or (both if gpu else ("float32",)):
        for start in range(0, len(chosen), together):
            sized = {name: _sized(name, precision, gpu) for name in chosen[start:][:together]}
            traces = profile and profile / precision
            for row in compare(sized, names, list(tasks), repeats, cache, traces):
                rows.append(row)
                print(_line(rows), flush=True)
                if json:
                    _write(rows, json)
    _print_means(rows)


def _sized(name: str, precision: str, gpu: bool) -> Case:
    case = CASES[name].with_training(precision=precision)
    if gpu or not case.cpu_batch:
        return case
    print(f"{name}: batch {case.cpu_batch}, not {case.config.training.batch}, to fit.")
    return case.with_training(batch=case.cpu_batch)


def _ratio(row: Row, rows: list[Row]) -> float:
    """stacjax's speed over that of this row's contender."""
    ours = next(r for r in rows if all(r[key] == row[key] for key in ("case", "task", "precision")))
    return ours["samples_per_s"] / row["samples_per_s"]


def _line(rows: list[Row]) -> str:
    line = (
        "{case:<11}{task:<9}{precision:<9}{contender:<18}{samples_per_s:8.4g} samples/s "
        "({slowest_samples_per_s:.4g} to {fastest_samples_per_s:.4g}), "
        "compiled in {compile_s:.1f} s, {peak_gb:.1f} GB"
    ).format(**rows[-1])
    ours = rows[-1]["contender"] == "stacjax"
    return line if ours else f"{line}; stacjax is {_ratio(rows[-1], rows):.2f}x"


def _write(rows: list[Row], path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(rows, indent=1) + "\n")


def _print_means(rows: list[Row]) -> None:
    groups: dict[str, list[float]] = {}
    for row in rows:
        if row["contender"] != "stacjax":
            label = "{task}, {precision}, over {contender}".format(**row)
            groups.setdefault(label, []).append(_ratio(row, rows))
    for label, ratios in groups.items():
        print(f"{label}: geometric mean {geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    run_command(lambda: tyro.cli(main))
