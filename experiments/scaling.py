"""An estimate of how training scales over chips, from the counted work of one step.

    python -m experiments.scaling

It takes about a minute on a CPU, and times nothing. docs/devices.md has the method and the table.
"""

import math
from unittest import mock

import jax
import numpy as np
import tyro

from experiments.speed.cases import CASES
from experiments.speed.jax_contender import build_objective, make_workload
from experiments.throughput import CaseName
from stacjax.parallel.devices import Devices
from stacjax.stac.training_data import TrainingData
from stacjax.training.step import Stepper


def work_of_a_step(name: str, batch: int) -> tuple[float, float, int]:
    """XLA's count of operations and of bytes moved on one chip, and the bytes of the gradient."""
    # XLA counts a loop's body once, so the rollout is unrolled and the CPU's own loops left out.
    case = CASES[name].with_model(unroll=1000).with_training(batch=batch, precision="float32")
    work, devices = make_workload(case), Devices(1)
    with mock.patch("jax.default_backend", return_value="tpu"):
        data, training = TrainingData(**work.data), case.config.training
        stepper = Stepper(build_objective(case), work.weights, data, training, 0, devices)
        state = devices.replicate(stepper.initial_state())
        step = jax.jit(lambda state: stepper.advance(state, work.batches[:1], 100))
        counts = step.lower(state).compile().cost_analysis() or {}
    gradient = sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(work.weights))
    return counts["flops"], counts["bytes accessed"], gradient


def main(
    case: CaseName = "era5",
    teraflops: float = 197.0,
    memory_gb_s: float = 819.0,
    link_gb_s: float = 45.0,
    hop_microseconds: float = 1.0,
) -> None:
    """Print the estimate. The chip's rates default to those published for a TPU v5e.

    Args:
        case: The size of the model and its data.
        teraflops: A chip's rate of arithmetic.
        memory_gb_s: The bandwidth of its memory.
        link_gb_s: The bandwidth of a link between two chips.
        hop_microseconds: A link's latency.
    """
    batch, seconds = CASES[case].config.training.settled().batch, {}
    for each in (1, batch):
        operations, moved, gradient = work_of_a_step(case, each)
        seconds[each] = max(operations / (1e12 * teraflops), moved / (1e9 * memory_gb_s))
        print(
            f"{each} a chip: {operations / 1e9:.1f} GFLOP, {moved / 1e9:.2f} GB moved, "
            f"{gradient / 1e6:.2f} MB of gradient; at least {1e3 * seconds[each]:.2f} ms"
        )
    print("Estimated, not measured:")
    for chips in (8, 64, 256):
        # Round each axis of a square torus twice: to add the gradient up, and to hand it back.
        exchange = 2 * gradient / (1e9 * link_gb_s) + 4e-6 * math.sqrt(chips) * hop_microseconds
        fixed = seconds[1 if chips >= batch else batch] + exchange
        print(
            f"{chips:4} chips: all-reduce {1e3 * exchange:.2f} ms; against one chip, "
            f"{seconds[batch] / fixed:.1f}x at batch {batch}, and "
            f"{chips * seconds[batch] / (seconds[batch] + exchange):.1f}x at batch {chips * batch}"
        )


if __name__ == "__main__":
    tyro.cli(main)
