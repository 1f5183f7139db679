"""The cylinder wake of Khojasteh et al. (2022): a text file for each field and snapshot."""

import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import xarray as xr

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import Clip, as_dataset, in_sequence
from stacjax.datasets.published.benchmark import Benchmark, files_in
from stacjax.errors import InputError


def read_wake(
    folder: PathLike,
    fields: Sequence[str] = ("ux", "uy"),
    cells: tuple[int, int, int] = (308, 328, 87),
    normal: Literal["x", "y", "z"] = "z",
    plane: int | None = None,
) -> Benchmark:
    """One plane of each snapshot.

    Args:
        folder: Holds files such as ux001.txt, at any depth: flat lists in which x varies fastest.
        fields: What the names start with, before the snapshot's number.
        cells: The counts along x, y and z; by default those of sub-domain 2.
        normal: The axis that the plane cuts.
        plane: Its number along that axis, from 0; by default the middle one.
    """
    axis, sizes = "zyx".index(normal), list(cells[::-1])
    count = sizes.pop(axis)
    plane = count // 2 if plane is None else plane
    if not 0 <= plane < count:
        raise InputError(f"There is no plane {plane}: along {normal} they are 0 to {count - 1}.")

    def read(path: Path, *_: int) -> np.ndarray:
        try:
            values = np.fromfile(path, np.float32, sep=" ")
        except ValueError as error:
            raise InputError(f"{path} is not a plain list of numbers: {error}") from error
        if values.size != math.prod(cells):
            raise InputError(
                f"{path} holds {values.size:,} values, not {' x '.join(map(str, cells))}. Give the "
                "sub-domain's size with --cells."
            )
        return values.reshape(cells[::-1]).take(plane, axis)[None, ..., None]

    datasets, numbers = [], set()
    for field in fields:
        named = re.compile(rf"{re.escape(field)}[_-]?(\d+)", re.IGNORECASE)
        found = {p: named.fullmatch(p.stem) for p in files_in(folder, f"{field}*.txt")}
        if not (paths := [path for path, match in found.items() if match]):
            raise InputError(f"{folder} has no snapshot such as {field}001.txt. Change --fields.")
        numbers.add(tuple(int(match[1]) for match in found.values() if match))
        shape = (1, sizes[0], sizes[1], 1)
        clips = [Clip(p.name, field, shape, np.dtype("f"), partial(read, p)) for p in paths]
        datasets.append(as_dataset([in_sequence(clips, paths)]))
    if len(numbers) > 1:
        raise InputError(f"{' and '.join(fields)} in {folder} do not have the same snapshots.")
    title = f"Cylinder wake, plane {plane} along {normal}"
    return Benchmark(xr.merge(datasets).assign_attrs(title=title))
