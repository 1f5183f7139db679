"""NetCDF, Zarr and GRIB, which carry their own labels."""

from pathlib import Path
from typing import Any

import cftime
import numpy as np
import xarray as xr

from stacjax.errors import InputError, extra

GRIB_SUFFIXES = (".grib", ".grb", ".grib2", ".grb2", ".grib1")


def open_by_content(path: Path, axes: str | None) -> list[xr.Dataset]:
    """NetCDF, Zarr or GRIB, whatever the file is called: downloads often have the wrong suffix."""
    if path.is_dir():
        return [open_store(str(path))]
    with path.open("rb") as stream:
        start = stream.read(4)
    if start[:2] in (b"PK", b"\x1f\x8b"):
        raise InputError(f"{path} is a zip or gzip archive. Unpack it, and name what is inside.")
    if start == b"GRIB" or path.suffix.lower() in GRIB_SUFFIXES:
        return _open_grib(path)
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet"):
        raise InputError(f"{path} is a table, and no grid. Forecast it with: stacjax series")
    return [open_store(str(path))]


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


def open_store(path: str, **options: Any) -> xr.Dataset:  # noqa: ANN401
    """One NetCDF file or Zarr store, with further options for `xarray.open_dataset`."""
    engine = "zarr" if "://" in path or is_zarr(Path(path)) else "netcdf4"
    if is_zarr(Path(path)):  # Only remote stores need consolidated metadata, and many lack it.
        options["consolidated"] = False
    try:
        dataset = xr.open_dataset(
            path, engine=engine, cache=False, decode_times=False, decode_timedelta=False, **options
        )
        if engine == "zarr":  # It lists them as they arrive, and channels must keep their order.
            dataset = dataset[sorted(map(str, dataset.variables))]
        return xr.decode_cf(
            _with_months_dated(dataset), decode_timedelta=False, mask_and_scale=False
        )
    except ImportError as error:
        raise InputError(
            f"Cannot open {path}: {error}. For gs:// stores, run: pip install gcsfs"
        ) from error
    except (OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"Cannot read {path} as NetCDF or Zarr: {error}") from error


def _with_months_dated(dataset: xr.Dataset) -> xr.Dataset:
    """CF leaves `months since` undefined, but files mean calendar months by it."""
    for name, axis in list(dataset.variables.items()):
        unit, _, start = str(axis.attrs.get("units")).lower().partition(" since ")
        if months := {"month": 1, "year": 12}.get(unit.removesuffix("s")) if start else None:
            start += "-01" * (2 - start.count("-"))
            attrs = axis.attrs | {"units": f"days since {start}"}
            calendar = str(attrs.get("calendar", "standard"))
            attrs["calendar"] = "360_day" if calendar == "360" else calendar
            attrs.pop("bounds", None)
            counts = np.floor(axis.values * months + 1e-3).astype(int)
            first = cftime.num2date(0, attrs["units"], attrs["calendar"])
            years, rest = np.divmod(first.month - 1 + counts.ravel(), 12)
            dates = [
                first.replace(year=first.year + y, month=m + 1, day=1)
                for y, m in zip(years, rest, strict=True)
            ]
            days = cftime.date2num(dates, attrs["units"], attrs["calendar"])
            dataset[name] = axis.dims, np.reshape(days, axis.shape), attrs
    return dataset


def _open_grib(path: Path) -> list[xr.Dataset]:
    """A dataset for each kind of level. No index is written, for the folder may be read-only."""
    with extra("grib"):
        import cfgrib
        from eccodes import CodesInternalError

    def opened(**options: object) -> list[xr.Dataset]:
        backend = {"indexpath": "", "errors": "raise"} | options
        return cfgrib.open_datasets(str(path), backend, cache=False, decode_timedelta=True)

    try:
        datasets = opened()
        if all("valid_time" not in each or each["valid_time"].ndim < 2 for each in datasets):
            return datasets
        if any(np.unique(each["valid_time"]).size < each["valid_time"].size for each in datasets):
            raise InputError(
                f"{path.name} holds several forecasts for the same valid time. Keep one start "
                "time, or one step."
            )
        return opened(time_dims=("valid_time",))  # Such as ERA5's hourly accumulations.
    except (CodesInternalError, EOFError, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {path} as GRIB: {error}") from error
