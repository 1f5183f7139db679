"""The KTH actions (Schuldt et al., 2004): videos named like person01_boxing_d1_uncomp.avi."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import Clip, as_dataset
from stacjax.data.read.formats.pictures import open_video
from stacjax.datasets.published.benchmark import Benchmark, by_part, files_in, resized
from stacjax.errors import InputError

_WINDOWS_A_CLIP = 200


def split_by_person(persons: Sequence[int] | np.ndarray) -> list[list[int]]:
    """Persons 17 to 25 test, as is usual. Of the 16 before them, the last two validate."""
    return by_part(np.digitize(persons, [15, 17]))


def read_kth(folder: PathLike, side: int = 128, window: int = 30) -> Benchmark:
    """Grey, square frames. Long videos are cut into clips that hold each `window` just once."""
    clips, persons = [], []
    for path in files_in(folder, "person*.avi"):
        if not (person := re.match(r"person(\d+)", path.name.lower())):
            raise InputError(f"{path.name} does not say its person, as person01_boxing.avi does.")
        (video,) = open_video(path)
        frames, height, width, _ = video.shape
        for start in range(0, frames - window + 1, _WINDOWS_A_CLIP):
            shape = (min(_WINDOWS_A_CLIP + window - 1, frames - start), height, width, 1)
            clips.append(
                resized(replace(video, shape=shape, read=partial(_grey, video, start)), side)
            )
            persons.append(int(person[1]))
    if not (split := split_by_person(persons))[0]:
        raise InputError(f"{folder} has no video of persons 1 to 14 with {window} frames.")
    return Benchmark(as_dataset(clips).assign_attrs(title="KTH actions"), split)


def _grey(video: Clip, first: int, start: int, stop: int) -> np.ndarray:
    return video.read(first + start, first + stop).mean(-1, keepdims=True)
