"""From a differential equation to labelled frames."""

from collections.abc import Callable

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike, Float, PyTree

from stacjax.layers.ode import Slope, State, integrate

SOURCE = "simulated by stacjax, not observed"


def record(
    slope: Slope,
    state: State,
    frames: int,
    interval: float,
    steps: int,
    observe: Callable[[State], PyTree] = lambda state: state,
    skipped: int = 0,
) -> PyTree:
    """What is observed after each `interval` of so many RK4 `steps`, bar the first `skipped`."""

    def frame(now: State, _: None) -> tuple[State, PyTree]:
        later = integrate(slope, now, "rk4", steps, interval)
        return later, observe(later)

    _, observed = jax.lax.scan(frame, state, length=skipped + frames)
    return jax.tree.map(lambda each: each[skipped:], observed)


def resized(fields: Float[Array, "*lead _rows _cols"], shape: tuple[int, int]) -> Array:
    """Averaged to a coarser grid, or interpolated to a finer one."""
    return jax.image.resize(fields, (*fields.shape[:-2], *shape), "linear")


def labelled(
    title: str, fields: dict[str, tuple[ArrayLike, str]], **coords: ArrayLike
) -> xr.Dataset:
    """Each field, with its units, by trajectory, time, row, column and perhaps channel.

    Its name gains `simulated_`, so that no score or forecast of it can pass for a real one.
    """
    grid = ("lat", "lon") if "lat" in coords else ("y", "x")
    dims = ("trajectory", "time", *grid, "channel")
    return xr.Dataset(
        {
            f"simulated_{name}": (dims[: np.ndim(values)], np.array(values, "f"), {"units": units})
            for name, (values, units) in fields.items()
        },
        coords={name: np.asarray(values) for name, values in coords.items()},
        attrs={"title": title, "source": SOURCE},
    )


def centres(count: int, length: float) -> Float[np.ndarray, " count"]:
    """Of so many equal cells from 0 to `length`."""
    return (np.arange(count) + 0.5) * length / count
