"""What all the plots share."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
METADATA = {"Software": "stacjax"}

# A name with dollar signs in it is not a formula.
styled = rc_context(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)


@styled
def save_png(figure: Figure, target: Path | BinaryIO, title: str | None = None) -> None:
    figure.savefig(target, format="png", dpi=130, metadata=METADATA | {"Title": title})


def png_title(path: Path) -> str | None:
    """The title that `save_png` gave this file, if it wrote it."""
    with suppress(OSError), Image.open(path) as image:
        return image.info.get("Title") if METADATA.items() <= image.info.items() else None
    return None
