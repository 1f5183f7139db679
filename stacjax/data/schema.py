"""What a model expects of its data, apart from the values."""

import math
from dataclasses import dataclass
from itertools import accumulate, product

from stacjax.data.grid import Grid
from stacjax.data.timeaxis import Step

ENSEMBLE_NAMES = {"number", "member", "member_id", "realization", "ensemble", "ens"}
"""Dimensions whose trajectories are members of one ensemble, and not independent runs."""


@dataclass(frozen=True)
class Variable:
    """A named field. Each combination of its levels is one channel."""

    name: str
    units: str
    levels: dict[str, tuple[str, ...]]
    forecast: bool
    """False for a variable that is only an input."""
    taken_at: dict[str, float]
    """The single level that it was selected at, if its coordinates say."""

    @property
    def channels(self) -> int:
        return math.prod(map(len, self.levels.values()))

    def channel_names(self) -> list[str]:
        """Such as `t2m`, or `z level=500` and `z level=850`."""
        choices = [[f"{dim}={label}" for label in labels] for dim, labels in self.levels.items()]
        return [" ".join([self.name, *choice]) for choice in product(*choices)]


@dataclass(frozen=True)
class Schema:
    """Variables in channel order, forecast ones first; their grid; and the time step."""

    variables: tuple[Variable, ...]
    grid: Grid
    step: Step

    def channel_slices(self) -> list[tuple[Variable, slice]]:
        ends = accumulate(variable.channels for variable in self.variables)
        return [
            (v, slice(end - v.channels, end)) for v, end in zip(self.variables, ends, strict=True)
        ]

    def outputs(self) -> list[tuple[str, Variable]]:
        """The name and the variable of each forecast channel."""
        return [(name, v) for v in self.variables if v.forecast for name in v.channel_names()]
