"""The paper's six tables, and the figures that it publishes for them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import stacjax

TARGETS = {
    "pendulum": [0, 1, 2, 3],
    "lorenz": [0, 1, 2, 3],
    "gene": [8, 19, 25, 58],
    "speed": [12, 15, 26, 39],
    "solar": [4, 11, 12, 18],
    "flow": [3, 30, 69, 100],
}
HORIZONS = {"pendulum": 19, "lorenz": 19, "gene": 6, "speed": 19, "solar": 149, "flow": 7}
FILES = {"gene": "gene.csv", "speed": "TS.csv", "solar": "solar.txt", "flow": "TF.npy"}


@dataclass(frozen=True)
class Protocol:
    """The defaults are those of the authors' code, which gives the published figures."""

    pendulum_horizon: int = 19
    """Rows of the pendulum to forecast; the supplement's text says 17."""
    gravity: float = 9.81
    """The pendulum's g; the text says 9.8."""
    rho: float = 20.0
    """The Lorenz systems' rho; the text says 28."""
    flow_rows: int = 40
    """Rows of traffic flow to use; the text says 38."""

    def horizon(self, name: str) -> int:
        return self.pendulum_horizon if name == "pendulum" else HORIZONS[name]

    def table(
        self, name: str, data: Path | None = None, rows: int = 80, noise: float = 0
    ) -> pd.DataFrame:
        """With rows and columns numbered from 0. `rows` and `noise` are for the generated two."""
        if name == "pendulum":
            frame = stacjax.simulate_pendulum(rows, gravity=self.gravity, noise=noise)
        elif name == "lorenz":
            frame = stacjax.simulate_lorenz(rows, rho=self.rho, noise=noise)
        else:
            layout = stacjax.Layout(transpose=name == "gene")
            frame = stacjax.read_table((data or Path()) / FILES[name], layout).to_frame()
        return pd.DataFrame(frame.to_numpy()[: self.flow_rows if name == "flow" else None])


def at_hand(names: tuple[str, ...], data: Path | None) -> list[str]:
    """The tables that can be had, after saying which cannot."""
    if unknown := set(names) - set(TARGETS):
        raise stacjax.InputError(f"There is no table {unknown.pop()}, only: {', '.join(TARGETS)}")
    if data is None and (real := [name for name in names if name in FILES]):
        print(f"Leaving out {', '.join(real)}: give --data DIR (see docs/stnn-experiments.md).")
    found = [name for name in names if name not in FILES or data]
    if absent := [
        FILES[n] for n in found if n in FILES and data and not (data / FILES[n]).exists()
    ]:
        raise stacjax.InputError(f"{data} lacks {', '.join(absent)}.")
    if not found:
        raise stacjax.InputError("No table is left to forecast.")
    return found


def published(experiment: str) -> pd.DataFrame:
    """From the supplement's Tables S1 to S6 (`tables`), S7 (`noise`), or S8 and S9 (`sweeps`)."""
    return pd.read_csv(Path(__file__).with_name(f"published_{experiment}.csv"))
