"""The demonstration: STAC on the simulated planet, with no download."""

from stacjax.data.files import PathLike, write_netcdf
from stacjax.datasets.simulated.planet import simulate_planet
from stacjax.fields.fitting import fit
from stacjax.fields.forecaster import Forecaster
from stacjax.parallel import hosts
from stacjax.runs.config import Config
from stacjax.runs.folder import RunFolder
from stacjax.terminal import console

DEMO_STEPS = 1600
"""Steps on the simulated planet, which then takes under three minutes on two CPU cores."""


def demo(
    out: PathLike,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    config: Config | None = None,
    profile: bool = False,
) -> Forecaster:
    """Simulate the planet, forecast 10 days from 5, and leave the data beside the run."""
    config = config or Config()
    rows, cols = config.data.coarsen_to or (32, 64)
    console.print("Simulating a planet. Everything that follows is simulated, not observed.")
    planet = simulate_planet(rows=rows, cols=cols)
    if steps is None and minutes is None and config.training.epochs is None:
        steps = DEMO_STEPS
    model = fit(
        planet, steps=steps, minutes=minutes, seed=seed, out=out, config=config, profile=profile
    )
    if hosts.is_primary():
        with RunFolder.claimed(out) as folder:
            write_netcdf(planet, folder.path / "simulated_planet.nc")
            folder.publish()
    console.print(
        "These scores are for a simulated planet. For real ERA5, run this in the repository:\n"
        "  python -m experiments.era5_temperature --data weatherbench2 --years 2009 2018"
    )
    return model
