"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

from stacjax.errors import InputError

_MISSING = {
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "none",
    "<na>",
    "?",
    "-",
    "--",
    ".",
    "..",
}
_MISSING |= {"\N{EN DASH}", "\N{EM DASH}"}
_DRESSING = re.compile(r"^([-+]?)[$€£¥]\s*|\s*[%$€£¥]$")
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"


def _spelling(mark: str, other: str) -> re.Pattern:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{2,3}})*[{other}{_GROUPING}]\d{{3}}"
    return re.compile(rf"[-+]?(?=[{mark}]?\d)(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")


_SPELLINGS = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}
_PLAIN = {
    "point": str.maketrans("", "", "," + _GROUPING),
    "comma": str.maketrans(",", ".", "." + _GROUPING),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def number(cell: str, decimal: str) -> float | None:
    """The cell's value: NaN if it is missing, and None if it is text."""
    if decimal == "point" and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    if is_missing(cell):
        return math.nan
    bare = re.sub(
        r"^\((.*)\)$",
        r"-\1",
        unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-"),
    )
    bare = _DRESSING.sub(r"\1", bare)
    return float(bare.translate(_PLAIN[decimal])) if _SPELLINGS[decimal].fullmatch(bare) else None


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return not is_missing(cell) and any(number(cell, mark) is not None for mark in _SPELLINGS)


def decimal_mark(cells: Iterable[str], semicolons: bool) -> str:
    """The mark that the first cell with only one reading uses.

    1.234 has a decimal point, except among `semicolons`, where it is as likely to be a thousand.
    """
    doubtful = None
    for cell in cells:
        if "." in cell or "," in cell:
            readings = {mark: number(cell, mark) for mark in _SPELLINGS}
            possible = [mark for mark, value in readings.items() if value is not None]
            if len(possible) == 1:
                return possible[0]
            if possible and not is_missing(cell) and (semicolons or "," in cell):
                doubtful = doubtful or cell
    if doubtful:
        raise InputError(
            f"The number {doubtful} could have a decimal mark or a thousands mark, and no other "
            "cell settles it. Add --decimal point or --decimal comma."
        )
    return "point"
