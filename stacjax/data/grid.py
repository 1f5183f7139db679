"""The geometry of a rectangular grid: cell areas, wrapping, matching and coarsening."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from stacjax.errors import InputError


@dataclass(frozen=True)
class Grid:
    """Cell centres along two named axes. On a sphere, rows are latitudes and columns longitudes."""

    dims: tuple[str, str]
    rows: tuple[float, ...]
    cols: tuple[float, ...]
    spherical: bool
    corners: tuple[float, ...] = ()
    """For bare axes under 2-D coordinates, latitude and longitude in the first and last cells."""

    def __str__(self) -> str:
        spans = (
            f"{dim} {centres[0]:g} to {centres[-1]:g}"
            for dim, centres in zip(self.dims, (self.rows, self.cols), strict=True)
        )
        return f"{self.shape[0]} x {self.shape[1]} ({', '.join(spans)})"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    @property
    def is_global(self) -> bool:
        """Whether the columns go once round the globe."""
        edges = self.edges()[1]
        span = abs(edges[-1] - edges[0])
        return self.spherical and bool(abs(span - 360) < 0.1 * span / len(self.cols))

    def edges(self) -> tuple[Float[np.ndarray, " _"], Float[np.ndarray, " _"]]:
        """Cell bounds: halfway between centres, and half a cell outside the outermost."""
        if not self.spherical:
            return _edges(np.array(self.rows)), _edges(np.array(self.cols))
        return _edges(np.array(self.rows)).clip(-90, 90), _edges(np.unwrap(self.cols, period=360))

    def area(self) -> Float[np.ndarray, "rows cols"]:
        """Each cell's area, relative to the mean."""
        rows, cols = self.edges()
        area = np.abs(np.outer(np.diff(self._extent(rows)), np.diff(cols)))
        return (area / area.mean()).astype(np.float32)

    def inside(
        self, south: float, north: float, west: float, east: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which rows and which columns lie in a region, in either convention of longitude."""
        rows, cols = np.array(self.rows), np.array(self.cols)
        in_rows = (rows >= min(south, north)) & (rows <= max(south, north))
        if not self.spherical:
            return in_rows, (cols >= west) & (cols <= east)
        return in_rows, (east - west >= 360) | ((cols - west) % 360 <= (east - west) % 360)

    def ordered(self) -> "Grid":
        """The same cells, with neighbours side by side.

        A region cut across 0 degrees from a grid of 0 to 360 has its two halves swapped.
        """
        rows, cols = np.array(self.rows), np.array(self.cols)
        if not _monotonic(rows):
            rows = np.sort(rows)
        if self.spherical and len(cols) > 2:
            eastward = cols[np.argsort(cols % 360)]
            gaps = np.diff(eastward % 360, append=eastward[0] % 360 + 360)
            steps = np.diff(np.unwrap(cols, period=360))
            crosses_widest_gap = np.abs(steps).sum() > 360.1 - gaps.max() + np.median(gaps)
            if crosses_widest_gap or steps.min() < 0 < steps.max():
                cols = np.roll(eastward, -1 - gaps.argmax())
        elif not _monotonic(cols):
            cols = np.sort(cols)
        return replace(self, rows=tuple(rows.tolist()), cols=tuple(cols.tolist()))

    def order_like(self, other: "Grid") -> tuple[Int[np.ndarray, " _"], ...] | None:
        """The row and column indices that put this grid in `other`'s order; None if it differs."""
        if self.shape != other.shape:
            return None
        rows = _match(self.rows, other.rows, circular=False)
        cols = _match(self.cols, other.cols, circular=self.spherical)
        return None if rows is None or cols is None else (rows, cols)

    def coarsened(self, shape: tuple[int, int]) -> "Grid":
        """The grid of at most this many equal cells within the same bounds."""
        shape = min(shape[0], self.shape[0]), min(shape[1], self.shape[1])
        if shape == self.shape:
            return self
        if self.ordered() != self:
            raise InputError(f"The cells of the grid {self} are out of order. Sort them first.")
        rows, cols = (
            tuple(np.linspace(edges[0], edges[-1], 2 * count + 1)[1::2].tolist())
            for edges, count in zip(self.edges(), shape, strict=True)
        )
        return replace(self, rows=rows, cols=cols)

    def average_to(
        self, coarse: "Grid", values: Float[np.ndarray, "*lead rows cols"]
    ) -> Float[np.ndarray, "*lead _ _"]:
        """Area means of the known values over the cells of a grid from `coarsened`."""
        (rows, cols), (new_rows, new_cols) = self.edges(), coarse.edges()
        down = _overlaps(self._extent(new_rows), self._extent(rows))
        across = _overlaps(new_cols, cols).T
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return (down @ np.where(known, values, 0) @ across) / (down @ known @ across)

    def _extent(self, row_edges: np.ndarray) -> np.ndarray:
        return np.sin(np.radians(row_edges)) if self.spherical else row_edges


def _monotonic(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    extended = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (extended[1:] + extended[:-1]) / 2


def _match(ours: tuple[float, ...], theirs: tuple[float, ...], circular: bool) -> np.ndarray | None:
    def apart(difference: np.ndarray) -> np.ndarray:
        return np.abs((difference + 180) % 360 - 180 if circular else difference)

    tolerance = 0.01 * np.abs(np.diff(_edges(np.array(theirs)))).min()
    # A grid may hold both 0 and 360 degrees: prefer the column in the same position.
    if apart(np.subtract(theirs, ours)).max() <= tolerance:
        return np.arange(len(ours))
    distance = apart(np.subtract.outer(theirs, ours))
    order = distance.argmin(1)
    same = distance.min(1).max() <= tolerance and len(set(order)) == len(order)
    return order if same else None


def _overlaps(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """The length that each coarse interval shares with each fine one."""
    low, high = (pick(coarse[:-1], coarse[1:])[:, None] for pick in (np.minimum, np.maximum))
    return np.abs(np.diff(np.clip(fine[None], low, high), axis=1))
