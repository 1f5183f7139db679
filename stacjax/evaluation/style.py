"""What all the plots share."""

from pathlib import Path
from typing import BinaryIO

from matplotlib import rc_context
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
METADATA = {"Software": "stacjax"}

# A name with dollar signs in it is not a formula.
styled = rc_context(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)


@styled
def save_png(figure: Figure, target: Path | BinaryIO) -> None:
    figure.savefig(target, format="png", dpi=130, metadata=METADATA)


def is_our_png(path: Path) -> bool:
    return path.is_file() and b"tEXtSoftware\0stacjax" in path.read_bytes()[:1024]
