"""The shallow-water runs published with DINo (Yin et al., 2023), as Dedalus wrote them."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import Clip, as_dataset
from stacjax.datasets.published.benchmark import Benchmark, by_part, files_in
from stacjax.errors import InputError


def read_dino(folder: PathLike, variable: str = "vorticity") -> Benchmark:
    """The files traj_*.h5, on their Gaussian grid.

    Those in a subfolder with `test` in its name test, or else the last fifth. The last of the
    others validates.
    """
    paths, clips = files_in(folder, "traj_*.h5"), []
    for path in paths:
        with h5py.File(path) as file:
            if getattr(field := file.get(f"tasks/{variable}"), "ndim", 0) != 3:
                raise InputError(f"{path} has no tasks/{variable} by time, longitude and latitude.")
            frames, cols, rows = field.shape
        read = partial(_read, path, variable)
        clips.append(Clip(path.name, variable, (frames, rows, cols, 1), np.dtype("f"), read))
    root = Path(folder).expanduser()
    parts = np.array([2 * ("test" in str(p.parent.relative_to(root)).lower()) for p in paths])
    if not parts.any():
        parts[len(parts) - max(1, len(parts) // 5) :] = 2
    if len(rest := np.flatnonzero(parts == 0)) < 2:
        raise InputError(f"{folder} has {len(rest)} trajectories besides the test's, and needs 2.")
    parts[rest[-1]] = 1
    lat = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(rows)[0]))
    data = as_dataset(clips).rename(y="lat", x="lon")
    data = data.assign_coords(lat=lat, lon=np.arange(cols) * 360 / cols)
    return Benchmark(data.assign_attrs(title="DINo's shallow water"), by_part(parts))


def _read(path: Path, variable: str, start: int, stop: int) -> np.ndarray:
    with h5py.File(path) as file:
        return file[f"tasks/{variable}"][start:stop].swapaxes(1, 2)[..., None]
