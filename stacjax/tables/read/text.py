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
from stacjax.tables.read.numbers import is_missing, is_number
from stacjax.tables.read.times import looks_dated, names_times

Line = tuple[int, list[str]]
"""A line's number and its cells."""

_SEPARATORS = "\t;|, "
_SAMPLED_LINES, _SAMPLED_CELLS = 20, 60
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\b", re.IGNORECASE)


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
    named = width - all(cells[-1] == "" for cells in rows)  # Each row may end in a separator.

    lines = _split(io.StringIO(text), separator)
    first, last = _extent(lines, named, numeric[:_SAMPLED_CELLS])
    while not layout.transpose and last > first + 1 and _TOTAL.match(lines[last - 1][1][0]):
        last -= 1
    above, body, below = lines[:first], lines[first:last], lines[last:]
    header = min(
        (line for line in above if _names_all(line[1], named, numeric)),
        key=lambda line: (not _heads_times(line[1], named), len(line[1]) < named),
        default=None,
    )
    if not header and layout.header is not False and (layout.header or _is_header(body, numeric)):
        header = body.pop(0)
        notes.append(f"Took line {header[0]} as the columns' names; --header False keeps it.")
    if not header and above and separator == ",":
        _refuse_split_decimals(above[-1], body, width)
    names = _names(header[1], named) if header else list(range(width))
    body = [line for line in body if not header or line[1] != header[1]]
    if not body:
        raise InputError("It has a header, but no rows.")
    if skipped := [line for line in above + below if line is not header]:
        notes.append(
            f"Left out {len(skipped)} line(s) around the table, from line {skipped[0][0]}."
        )
    if blank := body[-1][0] - body[0][0] + 1 - len(body):
        notes.append(f"Skipped {blank} line(s) between the rows. To mark a gap, write NaN.")
    frame = pd.DataFrame([_cells(line, len(names)) for line in body], columns=names, dtype=object)
    return Sheet(frame, [number for number, _ in body], separator == ";")


def _extent(lines: list[Line], width: int, numeric: list[int]) -> tuple[int, int]:
    """Where the rows start and end. A dated row with words in it is among them, to be refused."""
    rows = [cells for _, cells in lines]
    # Above a header that names the times, even numbers are only a preamble.
    heads = (n for n, cells in enumerate(rows[:100]) if _heads_times(cells, width))
    top = next((n for n in heads if not _holds_data(rows[n], numeric)), 0)
    # A row of dashes under the header gives the units, and is no gap.
    starts = (
        n
        for n, cells in enumerate(rows[top:], top)
        if (_holds_data(cells, numeric) and _has_value(cells)) or _is_dated_row(cells, width)
    )
    if not numeric or (first := next(starts, None)) is None:
        raise InputError("It has no rows of numbers, between commas, semicolons, tabs or spaces.")
    last = len(rows)
    while not (_holds_data(rows[last - 1], numeric) or _is_spoilt(rows[last - 1], width)):
        last -= 1
    return first, last


def _heads_times(cells: list[str], width: int) -> bool:
    return (
        len(cells) >= width > 1
        and all(cells[:2])
        and names_times(cells[0])
        and not looks_dated(cells[1])
    )


def _is_dated_row(cells: list[str], width: int) -> bool:
    return len(cells) >= width > 1 and looks_dated(cells[0]) and not looks_dated(cells[1])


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
    # Tabs, semicolons and bars are seldom there by chance.
    sure = separator in "\t;|" and min(map(len, rows), default=0) > 1
    share = sure + readable / max(len(cells), 1)
    return any(map(is_number, cells)) * share, sum(map(len, rows))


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
    fits = len(cells) >= width and not any(cells[width + 1 :])
    return fits and all(cells[n] for n in numeric if 0 < n < len(cells))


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
    if not 0 < len(set(labels)) == sum(map(is_number, first)):
        return False
    counting = set(np.diff([int(label) for label in labels]).tolist()) in ({1}, {-1}, set())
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
