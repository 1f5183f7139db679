"""The settings of a table's forecast. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass, field
from typing import Literal

from stacjax.errors import require_at_least
from stacjax.stnn.config import STNNConfig


@dataclass(frozen=True)
class TableConfig:
    """The defaults serve every table."""

    model: STNNConfig = field(default_factory=STNNConfig)
    steps: int = 300
    """Optimiser steps."""
    batch: int = 8
    """Windows of the table in one step, over all devices together."""
    learning_rate: float = 0.01
    """AdamW's peak rate."""
    ensemble: int = 3
    """Networks that are trained on all the rows. Each backtest trains one more on fewer."""
    ridge: bool = True
    """The network corrects the pooled ridge. Without it, it corrects the last value."""

    def __post_init__(self) -> None:
        require_at_least(1, steps=self.steps, batch=self.batch, ensemble=self.ensemble)
        require_at_least(0, learning_rate=self.learning_rate)


@dataclass(frozen=True)
class Layout:
    """What to assume of a table where it cannot be inferred."""

    transpose: bool = False
    """Each row is a variable, and each column a time."""
    time: str | None = None
    """The column of times, or none to take the rows as they come, evenly spaced."""
    date_format: str | None = None
    """How the dates are written, such as %d/%m/%Y."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether a first row of numbers holds the columns' names."""
