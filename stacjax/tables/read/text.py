"""Finding the table in a text file: its separator, its header, and the lines around it.

The sniffers of Python, DuckDB and CleverCSV know nothing of what the cells mean, and split decimal
commas or dates. Here the separator is the one that leaves numbers and dates whole.
"""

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
from stacjax.tables.read.dates import is_date, is_time_name
from stacjax.tables.read.numbers import is_missing, is_number
from stacjax.tables.read.raw import RawTable, require_columns

_SEPARATORS = "\t;|, "
_SAMPLED_LINES, _SAMPLED_CELLS = 20, 60
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\b", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_text(text: str, layout: Layout, notes: list[str]) -> RawTable:
    """What was assumed is added to `notes`."""
    written = [line for line in text.split("\n") if re.search(r"[^\s;,|]", line)]
    if not written:
        raise InputError("It is empty.")
    sample = written[len(written) // 2 :][:_SAMPLED_LINES]  # Far from titles and footnotes.
    separator = max(_SEPARATORS, key=lambda each: _separator_score(sample, each))
    rows = [line.cells for line in _split(sample, separator)]
    full_width = Counter(map(len, rows)).most_common(1)[0][0]
    require_columns(len(written) if layout.transpose else full_width)
    ends_in_separator = all(cells[-1] == "" for cells in rows)
    width, numeric = full_width - 1 if ends_in_separator else full_width, _numeric_columns(rows)

    lines = _split(io.StringIO(text), separator)
    first, last = _extent(lines, width, numeric[:_SAMPLED_CELLS])
    while not layout.transpose and last > first + 1 and _TOTAL.match(lines[last - 1].cells[0]):
        last -= 1
    above, body, below = lines[:first], lines[first:last], lines[last:]

    header = _header_among(above, width, numeric)
    may_be_header = not header and layout.header is not False
    if may_be_header and (layout.header or _starts_with_names(body, numeric)):
        header = body.pop(0)
        notes.append(f"Took line {header.number} as the columns' names; --header False keeps it.")
    if not header and above and separator == "," and full_width == 2:
        _refuse_split_decimals(above[-1], body)
    body = [line for line in body if not header or line.cells != header.cells]
    if not body:
        raise InputError("It has a header, but no rows.")
    _note_skipped([line for line in above + below if line is not header], body, notes)

    names = _names(header.cells, width) if header else list(range(full_width))
    frame = pd.DataFrame([_cells(line, len(names)) for line in body], columns=names, dtype=object)
    return RawTable(frame, [line.number for line in body], separator)


def _split(lines: Iterable[str], separator: str) -> list[Line]:
    """The lines that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    split = (Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [line for line in split if any(line.cells)]


def _separator_score(sample: list[str], separator: str) -> tuple[float, int]:
    """The share of cells that this separator leaves readable, and how many cells it makes."""
    rows = [line.cells for line in _split((line[:4000] for line in sample), separator)]
    cells = [cell for row in rows for cell in row[:_SAMPLED_CELLS] if not is_missing(cell)]
    score = sum(map(_is_value, cells)) / len(cells) if any(map(is_number, cells)) else 0
    if score and separator in "\t;|" and min(map(len, rows)) > 1:
        score += 1  # Tabs, semicolons and bars are seldom there by chance.
    return score, sum(map(len, rows))


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """Those that are mostly numbers, or failing that, those with any number."""
    counts = Counter(n for cells in rows for n, cell in enumerate(cells) if is_number(cell))
    return sorted(n for n, count in counts.items() if count > len(rows) / 2) or sorted(counts)


def _extent(lines: list[Line], width: int, numeric: list[int]) -> tuple[int, int]:
    """Where the rows start and end. A row with words for numbers is among them, to be refused."""

    def is_time_header(cells: list[str]) -> bool:
        return _starts_with_time_name(cells, width) and not _holds_data(cells, numeric)

    def can_be_first(cells: list[str]) -> bool:
        dated = len(cells) >= width > 1 and is_date(cells[0]) and not is_date(cells[1])
        # A row of dashes under the header gives the units, and is no gap.
        return dated or (_holds_data(cells, numeric) and any(map(_is_value, cells)))

    def can_be_last(cells: list[str]) -> bool:
        is_row = is_date(cells[0]) or (all(cells) and any(map(_is_value, cells)))
        return _holds_data(cells, numeric) or (len(cells) >= width and is_row)

    # Above a header that names the times, even numbers are only a preamble.
    top = next((n for n, line in enumerate(lines[:100]) if is_time_header(line.cells)), 0)
    first = next((n for n in range(top, len(lines)) if can_be_first(lines[n].cells)), None)
    if not numeric or first is None:
        raise InputError("It has no rows of numbers, between commas, semicolons, tabs or spaces.")
    return first, 1 + next(n for n in reversed(range(len(lines))) if can_be_last(lines[n].cells))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _holds_data(cells: list[str], numeric: list[int]) -> bool:
    """Whether the cells in the numeric columns are mostly numbers, or all marked as missing."""
    there = [cells[n] for n in numeric if n < len(cells)]
    filled = [cell for cell in there if not is_missing(cell)]
    if not filled:
        return any(there) or (bool(there) and is_date(cells[0]))
    return 2 * sum(map(is_number, filled)) > len(filled)


def _starts_with_time_name(cells: list[str], width: int) -> bool:
    is_full = len(cells) >= width > 1 and all(cells[:2])
    return is_full and is_time_name(cells[0]) and not is_date(cells[1])


def _header_among(lines: list[Line], width: int, numeric: list[int]) -> Line | None:
    """The first line that names every numeric column. One that also names the times wins."""

    def is_header(line: Line) -> bool:
        names = _names(line.cells, width)
        fits = len(names) >= width and not any(names[width + 1 :])
        return fits and all(names[n] for n in numeric if 0 < n < len(names))

    def rank(line: Line) -> tuple[bool, bool]:
        return _starts_with_time_name(line.cells, width), len(line.cells) >= width

    return max(filter(is_header, lines), key=rank, default=None)


def _names(cells: list[str], width: int) -> list[str]:
    """NumPy starts its header with a #, and R gives the row names no header."""
    commented = cells[0] == "#" and len(cells) > width
    cells = cells[1:] if commented else [cells[0].removeprefix("# "), *cells[1:]]
    return ["", *cells] if 1 < len(cells) == width - 1 else cells


def _starts_with_names(body: list[Line], numeric: list[int]) -> bool:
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


def _refuse_split_decimals(title: Line, body: list[Line]) -> None:
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in body):
        raise InputError(
            f"Line {title.number} has one name, but the lines after it have a comma: they could be "
            "one column with decimal commas, or two columns. Use decimal points, or name both."
        )


def _note_skipped(around: list[Line], body: list[Line], notes: list[str]) -> None:
    if around:
        count, first = len(around), around[0].number
        notes.append(f"Left out {count} line(s) around the table, from line {first}.")
    if blank := body[-1].number - body[0].number + 1 - len(body):
        notes.append(f"Skipped {blank} line(s) between the rows. To mark a gap, write NaN.")


def _cells(line: Line, width: int) -> list[str]:
    number, cells = line
    if len(cells) < width or any(cells[width:]):
        raise InputError(
            f"Line {number} has {len(cells)} cells, but the table has {width} columns. "
            "Mend or remove that line."
        )
    return cells[:width]
