"""Which frames train, validate and test."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from stacjax.data.record import Record
from stacjax.data.schema import ENSEMBLE_NAMES
from stacjax.errors import InputError

Frames = Bool[np.ndarray, "trajectories time"]
Split = tuple[float | str, ...]

_FORMS = (
    "three shares that add up to 1, two dates on which validation and testing start, or three "
    "lists of trajectory numbers"
)


class Part(NamedTuple):
    """One side of a split: its frames, and the first frame of each of its windows."""

    frames: Frames
    windows: Int[np.ndarray, " windows"]


class Parts(NamedTuple):
    train: Part
    validation: Part
    test: Part


def split_record(
    record: Record, split: Split, history: int, horizon: int, stride: int = 1
) -> Parts:
    """Split by time, or by trajectory where the record has three or more independent ones."""
    trajectories, count = record.usable.shape
    numbers = [part for part in split if not isinstance(part, str)]
    if len(split) == 2:
        part_of = _by_dates(record, split)[None]
    elif len(numbers) == len(split) == 3 and min(numbers) >= 0 and abs(sum(numbers) - 1) < 1e-6:
        # Ensemble members share their weather, so only time separates them.
        if trajectories >= 3 and str(record.trajectory_dim).lower() not in ENSEMBLE_NAMES:
            _require_frames(record, history, horizon, tested=False)
            part_of = _by_shares(trajectories, numbers, each=1, training=1)[:, None]
        else:
            _require_frames(record, history, horizon, tested=numbers[2] > 0)
            part_of = _by_shares(count, numbers, each=horizon, training=history + horizon)[None]
    elif len(split) == 3 and trajectories > 1:
        part_of = _by_lists(trajectories, split)[:, None]
    else:
        raise InputError(f"Cannot split by {split}. Give {_FORMS}.")
    masks = [record.usable & (part_of == part) for part in range(3)]
    parts = Parts(*(Part(mask, record.windows(history, horizon, mask, stride)) for mask in masks))
    if not len(parts.train.windows):
        raise InputError(
            f"The {parts.train.frames.sum()} training frames of {record.name} have no unbroken run "
            f"of {history + horizon} at a step of {record.schema.step}. Give more data, lower "
            "--history or --horizon, or change --every or --split."
        )
    return parts


def _require_frames(record: Record, history: int, horizon: int, tested: bool) -> None:
    count, horizons = len(record.times), 2 if tested else 1
    if count >= (needed := history + horizons * horizon):
        return
    largest = (count - history) // horizons
    remedy = f"lower --horizon to {largest}" if largest > 0 else "lower --history and --horizon"
    purpose = "train and test" if tested else "train"
    raise InputError(
        f"{record.name} has {count} frames at a step of {record.schema.step}, but history "
        f"{history} and horizon {horizon} need {needed} to {purpose}. "
        f"Give more data, or {remedy}."
    )


def _by_shares(count: int, shares: list[float], each: int, training: int) -> np.ndarray:
    """Held-out parts grow to `each`; validation goes if that leaves fewer than `training`."""
    validation, test = (max(round(share * count), each) if share else 0 for share in shares[1:])
    if count - validation - test < training:
        validation, test = 0, min(test, count - training)
    return np.repeat([0, 1, 2], [count - validation - test, validation, test])


def _by_dates(record: Record, starts: Split) -> np.ndarray:
    try:
        edges = [record.times.between(str(s).removesuffix(".0"), None).start for s in starts]
    except InputError as error:
        raise InputError(f"Cannot split by {starts}. Give {_FORMS}.") from error
    if edges[0] > edges[1]:
        raise InputError(f"Validation, from {starts[0]}, must start before testing, {starts[1]}.")
    return np.searchsorted(edges, np.arange(len(record.times)), side="right")


def _by_lists(trajectories: int, lists: Split) -> np.ndarray:
    part_of = np.full(trajectories, -1)
    for part, listed in enumerate(lists):
        for number in filter(None, str(listed).removesuffix(".0").split(",")):
            if not number.isdecimal() or int(number) >= trajectories or part_of[int(number)] >= 0:
                raise InputError(
                    f"Cannot split by {lists}. Give {_FORMS}, from 0 to {trajectories - 1}, "
                    "each in one list only."
                )
            part_of[int(number)] = part
    return part_of
