"""From whatever the user passed to a DataFrame, with one row for each time."""

import csv
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from stacjax.errors import InputError
from stacjax.tables.config import Layout
from stacjax.tables.read.dates import is_date
from stacjax.tables.read.numbers import is_missing, is_number
from stacjax.tables.read.raw import RawTable, require_columns
from stacjax.tables.read.text import read_text

Source: TypeAlias = pd.DataFrame | pd.Series | np.ndarray | str | os.PathLike[str]

_KINDS = "CSV, TSV, space-separated text, Parquet or .npy"
_MOST_BYTES = 200 * 10**6


def read_source(source: Source, layout: Layout, notes: list[str]) -> RawTable:
    """What was assumed is added to `notes`."""
    if isinstance(source, str | os.PathLike):
        raw = _read_file(Path(source).expanduser(), layout, notes)
    else:
        raw = _in_memory(source)
    require_columns(len(raw.frame.index if layout.transpose else raw.frame.columns))
    if raw.frame.empty:
        raise InputError("It is empty.")
    if layout.transpose:
        return RawTable(_transposed(raw.frame, notes), None, raw.separator)
    return raw


def _in_memory(source: object) -> RawTable:
    if not isinstance(source, pd.DataFrame | pd.Series | np.ndarray):
        raise InputError(f"Give a DataFrame, an array, or the path of a {_KINDS} file.")
    if source.ndim not in (1, 2):
        raise InputError(f"It has shape {source.shape}, but a table has two axes.")
    frame = pd.DataFrame(source)
    return RawTable(frame.reset_index(allow_duplicates=True) if frame.index.nlevels > 1 else frame)


def _read_file(path: Path, layout: Layout, notes: list[str]) -> RawTable:
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no such file. Name a {_KINDS} file.")
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise InputError(
            f"It is {size / 1e6:,.0f} MB, and the limit is {_MOST_BYTES / 1e6:.0f} MB. "
            "Keep its latest rows, which are all that a forecast reads."
        )
    try:
        match path.suffix.lower():
            case ".npy":
                return _in_memory(np.load(path, allow_pickle=False))
            case ".parquet" | ".pq":
                return _in_memory(pd.read_parquet(path))
        return read_text(path.read_text("utf-8-sig"), layout, notes)
    except UnicodeDecodeError as error:
        raise InputError(f"It is not UTF-8 text. Save it as CSV UTF-8, or as {_KINDS}.") from error
    except (ValueError, EOFError, csv.Error) as error:
        raise InputError(f"It cannot be read: {error}") from error


def _transposed(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The first column of text names the variables, and any others are left out."""
    labels = [
        n
        for n, cells in enumerate(frame.head(20).to_numpy(object).astype(str).T)
        if frame.columns[n] == ""
        or sum(not (is_number(cell) or is_missing(cell)) for cell in cells) > len(cells) / 2
    ]
    is_time = [is_number(name) or is_date(name) for name in map(str, frame.columns)]
    if 2 * sum(is_time) > len(is_time):  # Among years, say, an id or a total is no time.
        labels += [n for n, time in enumerate(is_time) if not time and n not in labels]
    values = frame.iloc[:, np.delete(np.arange(frame.shape[1]), labels)].T
    if labels:
        values.columns = frame.iloc[:, labels[0]].to_list()
    values.index.name = values.index.name or "time"
    if labels[1:]:
        notes.append(f"Left out: {', '.join(str(frame.columns[n]) for n in labels[1:])}.")
    return values
