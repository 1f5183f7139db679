"""From whatever the user passed to a DataFrame, with one row for each time."""

import csv
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from stacjax.errors import InputError
from stacjax.tables.config import Layout
from stacjax.tables.limits import MOST_BYTES, require_columns
from stacjax.tables.numbers import is_missing, is_number
from stacjax.tables.text import read_cells

Source: TypeAlias = pd.DataFrame | pd.Series | np.ndarray | str | os.PathLike[str]

_KINDS = "CSV, TSV, space-separated text, Parquet or .npy"


def read_frame(source: Source, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """A text file's cells stay strings. What was assumed is added to `notes`."""
    if isinstance(source, str | os.PathLike):
        source = _read_file(Path(source).expanduser(), layout, notes)
    if isinstance(source, np.ndarray) and source.ndim not in (1, 2):
        raise InputError(f"It has shape {source.shape}, but a table has two axes.")
    if not isinstance(source, pd.DataFrame | pd.Series | np.ndarray):
        raise InputError(f"Give a DataFrame, an array, or the path of a {_KINDS} file.")
    frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    require_columns(frame.shape[not layout.transpose])
    if frame.empty:
        raise InputError("It is empty.")
    return _transposed(frame, notes) if layout.transpose else frame


def _read_file(path: Path, layout: Layout, notes: list[str]) -> pd.DataFrame | np.ndarray:
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no such file. Name a {_KINDS} file.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(
            f"It is {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:.0f} MB. "
            "Keep its latest rows, which are all that a forecast reads."
        )
    try:
        match path.suffix.lower():
            case ".npy":
                return np.load(path, allow_pickle=False)
            case ".parquet" | ".pq":
                return pd.read_parquet(path)
        return read_cells(path.read_text("utf-8-sig"), layout, notes)
    except UnicodeDecodeError as error:
        raise InputError(f"It is not UTF-8 text. Save it as CSV UTF-8, or as {_KINDS}.") from error
    except (ValueError, EOFError, csv.Error) as error:
        raise InputError(f"It cannot be read: {error}") from error


def _transposed(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The first column of text names the variables."""
    labels = [
        n
        for n, cells in enumerate(frame.head(20).astype(str).fillna("").to_numpy(object).T)
        if frame.columns[n] == ""
        or sum(not (is_number(cell) or is_missing(cell)) for cell in cells) > len(cells) / 2
    ]
    values = frame.iloc[:, np.delete(np.arange(frame.shape[1]), labels)].T
    if labels:
        values.columns = frame.iloc[:, labels[0]].to_list()
    if labels[1:]:
        notes.append(f"Left out text: {', '.join(str(frame.columns[n]) for n in labels[1:])}.")
    values.attrs = {"separator": frame.attrs.get("separator")}
    return values
