"""A table as it was given, before its times and numbers are found."""

from typing import NamedTuple

import pandas as pd

from stacjax.errors import InputError

_MOST_COLUMNS = 20_000


class RawTable(NamedTuple):
    frame: pd.DataFrame
    """A text file's cells are still strings."""
    line_numbers: list[int] | None = None
    """Each row's line in a text file."""
    separator: str | None = None

    def locate(self, row: int) -> str:
        """Where the user will find a row."""
        lines = self.line_numbers
        return f"line {lines[row]}" if lines else f"row {self.frame.index[row]}"


def require_columns(count: int) -> None:
    if count > _MOST_COLUMNS:
        raise InputError(
            f"It has {count:,} variables, and the limit is {_MOST_COLUMNS:,}. Split it into "
            "narrower tables, or if its rows and columns are swapped, change --transpose."
        )
