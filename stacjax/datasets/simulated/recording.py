"""From a differential equation to labelled frames."""

from collections.abc import Mapping

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike, Float, PyTree

from stacjax.layers.ode import Slope, State, integrate

Fields = Mapping[str, tuple[ArrayLike, str]]
"""Each variable's values and units."""

_DIMS = ("trajectory", "time", "y", "x", "channel")


def integrate_frames(
    slope: Slope,
    state: State,
    frames: int,
    interval: float,
    steps: int,
    skipped: int = 0,
) -> PyTree:
    """The state after each `interval` of so many RK4 `steps`, less the first `skipped`."""

    def frame(now: State, _: None) -> tuple[State, State]:
        later = integrate(slope, now, "rk4", steps, interval)
        return later, later

    _, states = jax.lax.scan(frame, state, length=skipped + frames)
    return jax.tree.map(lambda each: each[skipped:], states)


def resized(fields: Float[Array, "*lead _rows _cols"], shape: tuple[int, int]) -> Array:
    """Averaged to a coarser grid, or interpolated to a finer one."""
    return jax.image.resize(fields, (*fields.shape[:-2], *shape), "linear")


def labelled(
    title: str, fields: Fields, dims: tuple[str, ...] = _DIMS, **coords: ArrayLike
) -> xr.Dataset:
    """Each field, along as many of `dims` as it has.

    Its name gains `simulated_`, so that no score or forecast of it can pass for a real one.
    """
    return xr.Dataset(
        {
            f"simulated_{name}": (dims[: np.ndim(values)], np.array(values, "f"), {"units": units})
            for name, (values, units) in fields.items()
        },
        coords={name: np.asarray(values) for name, values in coords.items()},
        attrs={"title": title, "source": "simulated by stacjax, not observed"},
    )


def centres(count: int, length: float) -> Float[np.ndarray, " count"]:
    """Of so many equal cells from 0 to `length`."""
    return (np.arange(count) + 0.5) * length / count
