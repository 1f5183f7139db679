"""How large and how small a table may be."""

from stacjax.errors import InputError

MOST_COLUMNS = 20_000
MOST_BYTES = 200 * 10**6
FEWEST_ROWS = 8

_MOST_ROWS, _MOST_CELLS = 2000, 5 * 10**6


def require_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"It has {count:,} variables, and the limit is {MOST_COLUMNS:,}. Split it into "
            "narrower tables, or if its rows and columns are swapped, change --transpose."
        )


def usable_rows(columns: int) -> int:
    """How many of a table's latest rows a forecast reads."""
    return min(_MOST_ROWS, _MOST_CELLS // columns)
