"""The unstable jet of Galewsky, Scott and Polvani (2004), solved on the sphere by `dinosaur`."""

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array

from stacjax.datasets.simulated.cache import cached
from stacjax.datasets.simulated.recording import labelled
from stacjax.errors import extra, require_at_least

_STEPS_AN_HOUR_A_ROW = 1 / 24


@cached
def simulate_shallow_water(
    runs: int = 48, frames: int = 160, rows: int = 48, start: int = 160, seed: int = 0
) -> xr.Dataset:
    """Hourly vorticity and height after hour `start`, for peak speeds drawn from 60 to 80 m/s.

    The grid is Gaussian, with twice as many columns as `rows`.
    """
    require_at_least(1, runs=runs, frames=frames)
    require_at_least(16, rows=rows)
    with extra("sphere"):
        from dinosaur import coordinate_systems, layer_coordinates, scales, spherical_harmonic
        from dinosaur import shallow_water as equations
        from dinosaur import shallow_water_states as states
        from dinosaur import time_integration as stepping

    grid = spherical_harmonic.Grid.construct((2 * rows - 1) // 3, rows // 2)
    coords = coordinate_systems.CoordinateSystem(grid, layer_coordinates.LayerCoordinates(1))
    specs, units = equations.ShallowWaterSpecs.from_si(), scales.units
    jet = states.BarotropicInstabilityParameters(
        *map(specs.nondimensionalize, states.get_default_parameters())
    )
    metre, second = specs.nondimensionalize(1 * units.m), specs.nondimensionalize(1 * units.s)
    lon, lat = grid.nodal_mesh[0], np.arcsin(grid.nodal_mesh[1])
    steps = int(np.ceil(rows * _STEPS_AN_HOUR_A_ROW))
    dt, depth = 3600 * second / steps, np.array([jet.mean_height * specs.g])
    step = stepping.step_with_filters(
        stepping.imex_rk_sil3(equations.ShallowWaterEquations(coords, specs, None, depth), dt),
        [stepping.horizontal_diffusion_step_filter(grid, dt, 3 * 3600 * second, order=4)],
    )

    def run(speed: Array) -> Array:
        wind = states.get_zonal_velocity(lat, jet._replace(jet_max_velocity=speed))
        state = states.multi_layer(wind[None], np.ones(1), coords)
        bump = grid.to_modal(specs.g * states.get_height(lon, lat, jet))
        state = equations.State(state.vorticity, state.divergence, state.potential + bump[None])
        _, path = stepping.trajectory_from_step(step, start + frames, steps)(state)
        fields = jax.numpy.stack([path.vorticity, path.potential])[:, start:, 0]
        return grid.to_nodal(fields).swapaxes(-1, -2)

    speeds = np.random.default_rng(seed).uniform(60, 80, runs) * metre / second
    with jax.numpy_rank_promotion("allow"):
        vorticity, potential = jax.lax.map(run, speeds).swapaxes(0, 1)
    height = (potential + depth[0]) / specs.g / metre
    return labelled(
        "A simulated shallow-water jet",
        {"vorticity": (vorticity * second * 1e5, "1e-5/s"), "height": (height, "m")},
        dims=("trajectory", "time", "lat", "lon"),
        time=start + 1.0 + np.arange(frames),
        lat=np.degrees(lat[0]),
        lon=np.degrees(lon[:, 0]),
    )
