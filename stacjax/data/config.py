"""Settings for reading and scaling. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass, field

from stacjax.errors import InputError, require_at_least


@dataclass(frozen=True)
class DataConfig:
    """How the data is read and scaled."""

    inputs: tuple[str, ...] = ()
    """Variables that the model reads in the history but does not forecast."""
    static: tuple[str, ...] = ()
    """Variables without a time axis, such as orography, that the model reads."""
    bounds: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    """Each NAME LOW HIGH clips that variable's forecasts; None is no limit. By default, a variable
    whose smallest training value is exactly 0 stays at or above 0."""
    coarsen_to: tuple[int, int] | None = None
    """Average a finer grid to at most this many rows and columns, conserving area means."""
    cell_means: bool = True
    """Remove each cell's own mean and cycles. Off removes one mean for each variable."""
    cycles: bool = True
    """Remove the daily and annual cycles that the training frames cover."""
    wrap: bool = True
    """Join the first and last longitudes of a grid that circles the globe."""

    def __post_init__(self) -> None:
        require_at_least(1, coarsen_to=min(self.coarsen_to) if self.coarsen_to else None)
        for name, (low, high) in self.bounds.items():
            if low is not None and high is not None and low > high:
                raise InputError(f"The bounds of {name}, {low} to {high}, are the wrong way round.")
