"""What the numbers in the names of files say of their order and their times."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from stacjax.errors import InputError

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_DATES = {6: "%Y%m", 7: "%Y%j", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def natural(name: Path | str) -> list:
    """A sort key that puts 2.png before 10.png, and 0.25 before 0.5."""
    return [float(part) if n % 2 else part for n, part in enumerate(_NUMBER.split(str(name)))]


def frame_times(paths: Sequence[Path]) -> np.ndarray | None:
    """The dates in a series' names, if they have any. Otherwise they must count evenly.

    A stray picture, or a frame that is missing, would silently shift time.
    """
    for before, after in pairwise(paths):
        if natural(before.stem.lower())[::2] != natural(after.stem.lower())[::2]:
            raise _not_a_series(before, after)
    stamps = [re.search(r"(?<!\d)(19|20)\d\d.*|$", path.stem) for path in paths]
    digits = [re.sub(r"\D", "", stamp[0] if stamp else "") for stamp in stamps]
    if form := _DATES.get(len(digits[0])):
        dates = pd.to_datetime(digits, format=form, errors="coerce")
        if dates.is_unique and not dates.hasnans:
            return dates.to_numpy()
    numbers = np.array([natural(path.stem)[1::2] for path in paths])
    steps = np.diff(numbers[:, np.ptp(numbers, axis=0) > 0], axis=0)
    if steps.shape[1] > 1:
        raise _not_a_series(paths[0], paths[-1])
    if steps.size and (uneven := ~np.isclose(steps, np.median(steps), rtol=0.05)).any():
        at = int(uneven.argmax())
        raise InputError(
            f"The frames are not evenly numbered: {paths[at].name} is followed by "
            f"{paths[at + 1].name}. Restore what is missing, or give each run a folder."
        )
    return None


def _not_a_series(one: Path, other: Path) -> InputError:
    return InputError(
        f"{one.name} and {other.name} are not numbered frames of one series. Give each series a "
        "folder or a glob, with one running number or a date, year first, in each name."
    )
