"""Finding the table in a text file: its separator, its header, and the lines around it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from stacjax.errors import InputError
from stacjax.tables.config import Layout
from stacjax.tables.limits import require_columns
from stacjax.tables.numbers import is_missing, is_number
from stacjax.tables.times import looks_dated

Line = tuple[int, list[str]]
"""A line's number and its cells."""

_SEPARATORS = "\t;|, "
_SAMPLED_LINES, _SAMPLED_CELLS = 20, 60
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


class Sheet(NamedTuple):
    """A table as it was given. A text file's cells are still strings."""

    frame: pd.DataFrame
    lines: list[int] | None = None
    """Each row's line in the file."""
    semicolons: bool = False

    def place(self, row: int) -> str:
        """Where the user will find a row."""
        return f"line {self.lines[row]}" if self.lines else f"row {self.frame.index[row]}"


def read_cells(text: str, layout: Layout, notes: list[str]) -> Sheet:
    """What was assumed is added to `notes`."""
    written = [line for line in text.split("\n") if re.search(r"[^\s;,|]", line)]
    if not written:
        raise InputError("It is empty.")
    sample = written[len(written) // 2 :][:_SAMPLED_LINES]
    separator = max(_SEPARATORS, key=lambda each: _fit(sample, each))
    rows = [cells for _, cells in _split(sample, separator)]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    require_columns(len(written) if layout.transpose else width)
    counts = Counter(n for cells in rows for n, cell in enumerate(cells) if is_number(cell))
    numeric = sorted(n for n, count in counts.items() if count > len(rows) / 2) or sorted(counts)

    lines = _split(io.StringIO(text), separator)
    holds_data = [_holds_data(cells, numeric[:_SAMPLED_CELLS]) for _, cells in lines]
    # A row of dashes under the header gives the units, and is no gap.
    starts = (n for n, (_, cells) in enumerate(lines) if holds_data[n] and _has_value(cells))
    if (first := next(starts, None)) is None:
        raise InputError("It has no rows of numbers, between commas, semicolons, tabs or spaces.")
    last = len(lines)
    while not (holds_data[last - 1] or _is_spoilt(lines[last - 1][1], width)):
        last -= 1
    last -= bool(_TOTAL.fullmatch(lines[last - 1][1][0])) and not layout.transpose
    above, body, below = lines[:first], lines[first:last], lines[last:]
    header = next((line for line in above if _names_all(line[1], width, numeric)), None)
    if not header and layout.header is not False and (layout.header or _is_header(body, numeric)):
        header = body.pop(0)
        notes.append(f"Took line {header[0]} as the columns' names; --header False keeps it.")
    if not header and above and separator == ",":
        _refuse_split_decimals(above[-1], body, width)
    names = _names(header[1], width) if header else list(range(width))
    body = [line for line in body if not header or line[1] != header[1]]
    if skipped := [line for line in above + below if line is not header]:
        notes.append(
            f"Left out {len(skipped)} line(s) around the table, from line {skipped[0][0]}."
        )
    frame = pd.DataFrame([_cells(line, len(names)) for line in body], columns=names, dtype=object)
    return Sheet(frame, [number for number, _ in body], separator == ";")


def _split(lines: Iterable[str], separator: str) -> list[Line]:
    """The lines that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(number, cells) for number, cells in rows if any(cells)]


def _fit(sample: list[str], separator: str) -> tuple[float, int]:
    """The share of cells that this separator leaves readable, and how many cells it makes."""
    rows = [cells for _, cells in _split((line[:4000] for line in sample), separator)]
    cells = [cell for row in rows for cell in row[:_SAMPLED_CELLS] if not is_missing(cell)]
    readable = sum(is_number(cell) or looks_dated(cell) for cell in cells)
    return any(map(is_number, cells)) * readable / max(len(cells), 1), sum(map(len, rows))


def _holds_data(cells: list[str], numeric: list[int]) -> bool:
    """Whether the cells in the numeric columns are mostly numbers, or all marked as missing."""
    there = [cells[n] for n in numeric if n < len(cells)]
    filled = [cell for cell in there if not is_missing(cell)]
    if not filled:
        return any(there) or (bool(there) and looks_dated(cells[0]))
    return 2 * sum(map(is_number, filled)) > len(filled)


def _has_value(cells: list[str]) -> bool:
    return any(is_number(cell) or looks_dated(cell) for cell in cells)


def _is_spoilt(cells: list[str], width: int) -> bool:
    """Whether a last line is a row with words in it, which is an error, and no footnote."""
    return len(cells) >= width and (looks_dated(cells[0]) or (all(cells) and _has_value(cells)))


def _names_all(cells: list[str], width: int, numeric: list[int]) -> bool:
    """Whether a line is a header and no title. The first column may lack a name."""
    cells = _names(cells, width)
    return len(cells) >= width and all(cells[n] for n in numeric if 0 < n < len(cells))


def _names(cells: list[str], width: int) -> list[str]:
    """NumPy starts its header with a #, and R gives the row names no header."""
    commented = cells[0] == "#" and len(cells) > width
    cells = cells[1:] if commented else [cells[0].removeprefix("# "), *cells[1:]]
    return ["", *cells] if 1 < len(cells) == width - 1 else cells


def _is_header(body: list[Line], numeric: list[int]) -> bool:
    """Whether a first row of numbers names the columns: it counts, or alone has whole numbers."""
    first, *rest = (
        [cells[n] for n in numeric if n < len(cells) and cells[n]] for _, cells in body[:10]
    )
    labels = [cell for cell in first if cell.isdecimal()]
    if len(labels) < max(1, len(first) - 1) or len(set(labels)) < len(labels):
        return False
    counting = set(np.diff([int(label) for label in labels]).tolist()) <= {1}
    whole = [bool(re.fullmatch(r"-?\d+", cell)) for cells in rest for cell in cells]
    alone = 2 * sum(whole) < len(whole)
    if len(labels) > 2:
        return counting or alone
    return counting and labels == first and labels[0] == "0" and alone


def _refuse_split_decimals(title: Line, body: list[Line], width: int) -> None:
    if width == 2 and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in body):
        raise InputError(
            f"Line {title[0]} has one name, but the lines after it have a comma: they could be "
            "one column with decimal commas, or two columns. Use decimal points, or name both."
        )


def _cells(line: Line, width: int) -> list[str]:
    number, cells = line
    if len(cells) < width or any(cells[width:]):
        raise InputError(
            f"Line {number} has {len(cells)} cells, but the table has {width} columns. "
            "Mend or remove that line."
        )
    return cells[:width]
