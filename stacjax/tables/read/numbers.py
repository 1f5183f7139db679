"""Numbers as people and spreadsheets write them.

Babel needs the file's locale, and then either refuses `1 234,5` and `+1,234.5` or reads `1,5` as
15 and `25.01.2024` as 25012024. So the spellings are matched here.
"""

import math
import re
import unicodedata
from collections.abc import Iterable

from stacjax.errors import InputError

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>"}
_MISSING |= {"?", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_CURRENCY_OR_PERCENT = re.compile(r"^([-+]?)[$€£¥]\s*|\s*[%$€£¥]$")
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"


def _spelling(decimal: str, thousands: str) -> re.Pattern:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    digits = rf"(?=[{decimal}]?\d)(?:{grouped}|\d*)(?:[{decimal}]\d*)?"
    return re.compile(rf"[-+]?{digits}(?:[eE][-+]?\d+)?")


_SPELLINGS = {"point": _spelling(".", "," + _GROUPING), "comma": _spelling(",", "." + _GROUPING)}
_TO_PYTHON = {
    "point": str.maketrans("", "", "," + _GROUPING),
    "comma": str.maketrans(",", ".", "." + _GROUPING),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def parse_number(cell: str, decimal: str) -> float | None:
    """The cell's value: NaN if it is missing, and None if it is text."""
    if decimal == "point" and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    if is_missing(cell):
        return math.nan
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    cell = re.sub(r"^\((.*)\)$", r"-\1", cell)  # Accountants put negatives in brackets.
    cell = _CURRENCY_OR_PERCENT.sub(r"\1", cell)
    if not _SPELLINGS[decimal].fullmatch(cell):
        return None
    return float(cell.translate(_TO_PYTHON[decimal]))


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in _SPELLINGS)


def decimal_mark(cells: Iterable[str], semicolons: bool) -> str:
    """The mark that the first cell with only one reading uses.

    1.234 has a decimal point, except among `semicolons`, where it is as likely to be a thousand.
    """
    doubtful = None
    for cell in cells:
        if "." in cell or "," in cell:
            possible = [mark for mark in _SPELLINGS if parse_number(cell, mark) is not None]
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
