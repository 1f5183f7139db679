"""Which variables the opened files hold, and which of them to use."""

from collections.abc import Sequence

from stacjax.data.config import DataConfig
from stacjax.data.piece import Piece
from stacjax.data.read.axes import grid_of, with_time_axis
from stacjax.data.read.selection import selected
from stacjax.data.read.sources import Source
from stacjax.errors import InputError


class Catalogue:
    """Every numeric variable on a grid, with one piece for each file that has it."""

    def __init__(
        self, sources: list[Source], config: DataConfig, named: Sequence[str] | None
    ) -> None:
        """Only the `named` variables, if any are, must have the region and levels asked for."""
        first, more = sources[0].name, len({source.name for source in sources}) - 1
        self.name = f"{first} (with {more} more)" if more else first
        self.changing: dict[str, list[Piece]] = {}
        self.static: dict[str, Piece] = {}
        self._sources = sources
        for source in sources:
            dataset, time = with_time_axis(source)
            if mappings := {a.attrs.get("grid_mapping") for a in dataset.values()} & set(dataset):
                fixed = {
                    name: dataset[name].isel({time: 0}, drop=True, missing_dims="ignore")
                    for name in mappings
                }
                dataset = dataset.assign_coords(fixed)
            edges = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
            for name, array in dataset.data_vars.items():
                if name in edges or str(name).endswith(("_bnds", "_bounds")):
                    continue
                own_time = time if time in array.dims else None
                if named is None or name in (*named, *config.inputs, *config.static):
                    array = selected(array, own_time, config, source.name)
                if grid := grid_of(array, own_time):
                    piece = Piece(source.name, array, own_time, grid, config.coarsen_to)
                    if own_time:
                        self.changing.setdefault(str(name), []).append(piece)
                    # ERA5's invariant fields come with a time axis of one frame.
                    if array.sizes.get(own_time, 1) == 1:
                        self.static.setdefault(str(name), piece)

    def choose(self, wanted: Sequence[str] | None, others: Sequence[str]) -> list[str]:
        """The wanted variables, or by default all but `others`; raises if any cannot be had."""
        if not self.changing:
            dims = ", ".join(map(str, self._sources[0].dataset.dims)) or "none"
            timed = any(with_time_axis(source)[1] for source in self._sources)
            lack = "numeric variable over time and two grid axes" if timed else "time axis"
            raise InputError(
                f"{self.name} has no {lack}; its dimensions are: {dims}. stacjax needs a dimension "
                "of dates, or one named time, and two more for the grid."
            )
        if wanted is None:
            wanted = [name for name in self.changing if name not in others]
        for name in wanted:
            if name not in self.changing:
                raise InputError(
                    f"{self.name} has no variable {name} over time and a grid. "
                    f"It has: {', '.join(self.changing)}."
                )
        return list(dict.fromkeys(wanted))

    def static_piece(self, name: str) -> Piece:
        if name not in self.static:
            raise InputError(
                f"{self.name} has no static field {name}. "
                f"It has: {', '.join(self.static) or 'none'}."
            )
        return self.static[name]
