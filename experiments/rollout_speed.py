"""How the training step scales with the rollout's length, and what its rolled scan costs.

    python -m experiments.rollout_speed
    python -m experiments.rollout_speed --segments 10 --unrolled

The paper's ERA5 size (batch 6, 180 x 360), with the whole loss and the optimiser, on random data.
About 3 minutes on two CPU cores; docs/performance.md has the figures.
"""

from dataclasses import replace

import tyro

from experiments.speed.cases import CASES
from experiments.speed.timing import compare


def main(
    segments: tuple[int, ...] = (2, 10, 50),
    segment: int = 5,
    repeats: int = 3,
    unrolled: bool = False,
) -> None:
    """Time a step at each length.

    Args:
        segments: Forecast segments in each rollout.
        segment: Frames in a segment, and in the history.
        repeats: Timed dispatches of each.
        unrolled: Also time the scan fully unrolled, in turn with the rolled one.
    """
    names = ["stacjax", *(["stacjax-unrolled"] if unrolled else [])]
    for count in segments:
        case = replace(CASES["era5"], history=segment, horizon=count * segment)
        case = case.with_model(segment=segment).with_training(precision="float32")
        for row in compare({"era5": case}, names, ["train"], repeats):
            step = 1000 * row["batch"] / row["samples_per_s"]
            # The discriminator's unlabelled segment is one more to roll out.
            print(
                f"{count:>3} segments, {row['contender']:<17}{step:6.0f} ms a step, "
                f"{step / (count + 1):4.0f} ms a segment, compiled in {row['compile_s']:.1f} s, "
                f"{row['peak_gb']:.1f} GB",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
