"""Parts of WeatherBench 2's public ERA5 stores, kept as local files."""

import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from stacjax.data.config import DataConfig
from stacjax.data.files import PathLike, replacing, write_netcdf
from stacjax.data.read.formats.self_describing import open_store
from stacjax.data.read.reading import read_record
from stacjax.errors import InputError
from stacjax.parallel import hosts
from stacjax.terminal import console

Resolution = Literal["64x32", "240x121", "360x181", "1440x721"]
Extract = Callable[[xr.Dataset], xr.Dataset]

_PREFIX = "gs://weatherbench2/datasets/era5/1959-2023_01_10-"
STORES = {
    "64x32": _PREFIX + "6h-64x32_equiangular_conservative.zarr",
    "240x121": _PREFIX + "6h-240x121_equiangular_with_poles_conservative.zarr",
    "360x181": _PREFIX + "6h-360x181_equiangular_with_poles_conservative.zarr",
    "1440x721": _PREFIX + "wb13-6h-1440x721_with_derived_variables.zarr",
    "hourly": _PREFIX + "full_37-1h-0p25deg-chunk-1.zarr",
}
_WINDS = ["10m_u_component_of_wind", "10m_v_component_of_wind"]


def weatherbench2(
    years: Iterable[int],
    resolution: Resolution = "64x32",
    variable: str = "2m_temperature",
    cache: PathLike = "~/.cache/stacjax",
    store: str | None = None,
) -> list[Path]:
    """One NetCDF file of daily means for each year. Only years not yet in `cache` are fetched.

    `store` is a mirror to read in place of the public store of that resolution. In a cluster, each
    host fetches some of the years and passes them to the others.
    """
    if not (periods := list(map(str, years))):
        raise InputError("The span of years is empty. Give the first year, then the last.")
    extract = partial(_extract, "daily means", [variable], "1D", None)
    return _cached_files(store or STORES[resolution], cache, variable, periods, extract)


def weatherbench2_wind(
    months: tuple[str, str],
    region: tuple[float, float, float, float],
    cache: PathLike = "~/.cache/stacjax",
    store: str | None = None,
) -> list[Path]:
    """Likewise, the hourly 10 m wind from the first month to the last, such as 2018-01.

    `region` is south, north, west and east. The store holds whole globes, of 4 MB each.
    """
    try:
        periods = list(map(str, pd.period_range(*months, freq="M")))
    except ValueError:
        periods = []
    if not periods:
        raise InputError("Give the first month and then the last, such as 2018-01 2018-03.")
    name = "_".join(["wind", *(f"{edge:g}" for edge in region)])
    extract = partial(_extract, "hourly wind", _WINDS, None, DataConfig(region=region))
    return _cached_files(store or STORES["hourly"], cache, name, periods, extract)


def _cached_files(
    store: str, cache: PathLike, name: str, periods: list[str], extract: Extract
) -> list[Path]:
    # Named after the store, so that a mirror's copy is never taken for another's.
    folder = Path(cache).expanduser() / f"{Path(store).stem}-{zlib.crc32(store.encode()):08x}"
    paths = {period: folder / f"{name}_{period}.nc" for period in periods}
    with hosts.together():
        lacking = hosts.gather([period for period, path in paths.items() if not path.exists()])
        missing = sorted(set().union(*lacking))
        if own := missing[hosts.index() :: hosts.count()]:
            _fetch(store, {period: paths[period] for period in own}, extract)
        for number, period in enumerate(missing if hosts.count() > 1 else []):
            _copy_to_hosts(paths[period], source=number % hosts.count())
    return list(paths.values())


def _fetch(store: str, paths: dict[str, Path], extract: Extract) -> None:
    options = {"storage_options": {"token": "anon"}} if store in STORES.values() else {}
    with open_store(store, **options) as source:
        held = np.unique(source["time"].values.astype(np.datetime64(min(paths)).dtype)).astype(str)
        if absent := sorted(set(paths) - set(held)):
            raise InputError(f"{store} covers {held[0]} to {held[-1]}, not {absent[0]}.")
        for period, path in paths.items():
            console.print(f"Fetching {path.name} into {path.parent}")
            write_netcdf(extract(source.sel(time=period)), path)


def _copy_to_hosts(path: Path, source: int) -> None:
    """Copy a file from one host to those that lack it."""
    content = hosts.broadcast(path.read_bytes() if hosts.index() == source else b"", source)
    if not path.exists():
        with replacing(path) as temporary:
            temporary.write_bytes(content)


def _extract(
    what: str, variables: list[str], every: str | None, config: DataConfig | None, part: xr.Dataset
) -> xr.Dataset:
    record = read_record(part, variables, every, config)
    frames = record.label(record.values, record.times).drop_vars("lead_time")
    return frames.assign_attrs(title=f"ERA5 {what}, from WeatherBench 2")
