"""The videos of Chen et al. (2022), stored as system/video/frame.png."""

from itertools import groupby
from pathlib import Path

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import as_dataset, in_sequence
from stacjax.data.read.formats.pictures import open_image
from stacjax.datasets.published.benchmark import Benchmark, files_in, resized


def read_video_system(folder: PathLike, system: str, side: int = 128) -> Benchmark:
    """A system's videos, split 80, 10 and 10%. `folder` is that system's, or the one above it."""
    root, videos = Path(folder).expanduser(), []
    files = files_in(root if root.resolve().name == system else root / system, "*.png")
    for _, group in groupby(files, lambda path: path.parent):
        paths = list(group)
        frames = [open_image(path)[0] for path in paths]
        videos.append(resized(in_sequence(frames, paths), side))
    return Benchmark(as_dataset(videos).assign_attrs(title=system), (0.8, 0.1, 0.1))
