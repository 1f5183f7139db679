"""Keeping simulated data on disk, so that a resumed run meets the very same numbers."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec

import jax
import xarray as xr
from platformdirs import user_cache_path

from stacjax.data.files import write_netcdf
from stacjax.parallel.runtime import prepare_jax

Options = ParamSpec("Options")


def cached(simulate: Callable[Options, xr.Dataset]) -> Callable[Options, xr.Dataset]:
    """The result is filed under the arguments and the simulators' source, so none goes stale."""

    @wraps(simulate)
    def lookup(*args: Options.args, **kwargs: Options.kwargs) -> xr.Dataset:
        prepare_jax()  # A fit may follow, and by then JAX would have fixed its devices.
        call = inspect.signature(simulate).bind(*args, **kwargs)
        call.apply_defaults()
        sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
        digest = hashlib.sha256(b"".join([repr(call.arguments).encode(), *sources])).hexdigest()
        folder = user_cache_path("stacjax", appauthor=False) / "simulated"
        path = folder / f"{simulate.__name__}-{digest[:16]}.nc"
        with suppress(OSError):
            return xr.load_dataset(path, engine="netcdf4")
        with jax.default_matmul_precision("highest"):
            dataset = simulate(*args, **kwargs)
        with suppress(OSError):  # With no room, it is simulated each time.
            write_netcdf(dataset, path)
        return dataset

    return lookup
