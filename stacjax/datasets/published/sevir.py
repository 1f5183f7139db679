"""SEVIR (Veillette et al., 2020): a catalog of storm events, and HDF5 files of their frames."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from stacjax.data.files import PathLike
from stacjax.data.read.formats.clips import Clip, as_dataset
from stacjax.datasets.published.benchmark import Benchmark, by_part, files_in
from stacjax.errors import InputError, require_at_least
from stacjax.terminal import console

_COLUMNS = ["id", "img_type", "file_name", "file_index", "time_utc", "pct_missing"]
_VALIDATION_AND_TEST_FROM = pd.to_datetime(["2019-01-01", "2019-06-01"], utc=True)
_MISSING = 255


def read_catalog(path: PathLike) -> pd.DataFrame:
    """The whole events of `vil` that are listed once, in order of time, each with its `part`."""
    try:
        rows = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
        rows = rows.rename(columns=lambda name: name.strip().lower())[_COLUMNS]
        rows = rows[rows["img_type"].str.lower() == "vil"].drop_duplicates("id", keep=False)
        # The catalog is American, and so is a spreadsheet's 5/12/19 unless a day shows otherwise.
        days_lead = rows["time_utc"].str.match(r"(1[3-9]|[23]\d)[/.]").any()
        times = pd.to_datetime(rows["time_utc"], format="mixed", dayfirst=days_lead, utc=True)
        missing = pd.to_numeric(rows["pct_missing"].astype(str).str.replace(",", "."))
    except (KeyError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a SEVIR catalog: {error}") from error
    rows = rows.assign(time_utc=times, part=_VALIDATION_AND_TEST_FROM.searchsorted(times))
    return rows[missing == 0].sort_values("time_utc", kind="stable")


def read_sevir(folder: PathLike, events: int | None = None) -> Benchmark:
    """Vertically integrated liquid, split at 1 January and 1 June 2019.

    `folder` holds CATALOG.csv and the HDF5 files, at any depth. `events` keeps at most so many in
    each part, evenly spread.
    """
    require_at_least(1, events=events)
    rows = read_catalog(files_in(folder, "*catalog*.csv")[0])
    paths = {path.name: path for path in files_in(folder, "*.h5")}
    rows["path"] = rows["file_name"].map(lambda name: paths.get(Path(name).name))
    if absent := rows["path"].isna().sum():
        console.print(f"Leaving out {absent} event(s) whose files are not in {folder}.")
    rows = rows.dropna(subset="path")
    if not (rows["part"] == 0).any():
        raise InputError(f"{folder} has no whole event from before 2019, and only those train.")
    if events:
        rows = pd.concat(part[:: -(-len(part) // events)] for _, part in rows.groupby("part"))
    clips = []
    for path, index in zip(rows["path"], rows["file_index"].astype(int), strict=True):
        with h5py.File(path) as file:
            if "vil" not in file or file["vil"].ndim != 4 or index >= len(file["vil"]):
                raise InputError(f"{path} has no vil for event {index}, which the catalog lists.")
            _, height, width, frames = file["vil"].shape
        read = partial(_read, path, index)
        clips.append(Clip(path.name, "vil", (frames, height, width, 1), np.dtype("f"), read))
    return Benchmark(as_dataset(clips).assign_attrs(title="SEVIR"), by_part(rows["part"].values))


def _read(path: Path, event: int, start: int, stop: int) -> np.ndarray:
    with h5py.File(path) as file:
        frames = np.moveaxis(file["vil"][event][..., start:stop, None], 2, 0)
    return np.where(frames == _MISSING, np.nan, frames)
