"""Images and videos. Values keep their stored range, such as 0 to 255."""

from collections.abc import Generator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from stacjax.data.read.formats.clips import Clip
from stacjax.errors import InputError, extra

_VARIABLE = "frames"
_GREY_TOLERANCE = 2
_GDAL_NO_DATA = 42113


def open_image(path: Path, axes: str | None = None) -> list[Clip]:
    """One frame, or the pages of a TIFF or GIF. Transparency is dropped."""
    with Image.open(path) as image:
        mode = "RGB" if Image.getmodebase(image.mode) != "L" else image.mode.removesuffix("A")
        nothing = float(getattr(image, "tag_v2", {}).get(_GDAL_NO_DATA, "nan"))
        count = getattr(image, "n_frames", 1)
        shape = (count, image.height, image.width, 3 if mode == "RGB" else 1)

    def read(start: int, stop: int) -> np.ndarray:
        with Image.open(path) as image:
            pages = islice(ImageSequence.Iterator(image), start, stop)
            block = np.stack([np.atleast_3d(np.asarray(page.convert(mode))) for page in pages])
        return np.where(block == nothing, np.nan, block)

    return [Clip(path.name, _VARIABLE, shape, np.dtype(np.float32), read, still=count == 1)]


def open_video(path: Path, axes: str | None = None) -> list[Clip]:
    """A video in which no frame has colour has one channel."""
    count, colour = 0, False
    for frame in _decoded(path):
        count += 1
        colour = colour or np.ptp(frame[::4, ::4], axis=-1).max() > _GREY_TOLERANCE
    if not count:
        raise InputError(f"{path.name} has no frames.")
    frames, place = _decoded(path), 0

    def read(start: int, stop: int) -> np.ndarray:
        """Decoding goes on from the last read, for seeking is not exact in every codec."""
        nonlocal frames, place
        if start < place:
            frames, place = _decoded(path), 0
        block = np.stack(list(islice(frames, start - place, stop - place)))
        place = stop
        if stop == count:
            frames.close()
        return block if colour else block[..., 1:2]

    shape = (count, frame.shape[0], frame.shape[1], 3 if colour else 1)
    return [Clip(path.name, _VARIABLE, shape, np.dtype(np.float32), read)]


def _decoded(path: Path) -> Generator[np.ndarray, None, None]:
    with extra("video"):
        import av

    try:
        # As an open file with no protocol allowed, so that a playlist cannot name a URL.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as video,
        ):
            for frame in video.decode(video=0):
                yield frame.to_ndarray(format="rgb24")
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"Cannot read {path} as a video: {error}") from error
