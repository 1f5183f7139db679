"""Climatology, and the scaled departures from it that models forecast."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

Phases = Float[np.ndarray, "*time 2"]
Fields = Float[np.ndarray, "*time rows cols channels"]

_ORDERS = np.array([1, 2, 3, 4, 1, 2])
_CYCLES = np.array([0, 0, 0, 0, 1, 1])  # Columns of the phases: the day, then the year.
_LONGEST_UNCOVERED = 1 / 24
_VALUES_A_BLOCK = 2**22


class Scaler(NamedTuple):
    """anomaly = (value - climatology(time)) / scale, with climatology a sum of harmonics."""

    harmonics: Bool[np.ndarray, " candidates"]
    """Which of the four daily and two annual harmonics were fitted."""
    coefficients: Float[np.ndarray, "terms rows cols channels"]
    """The mean, then cosines, then sines. NaN in a cell that training never saw."""
    scale: Float[np.ndarray, " channels"]

    def clock(self, phases: Phases) -> Float[np.ndarray, "*time terms"]:
        """1, and the cosine and sine of each fitted harmonic."""
        return _terms(phases, self.harmonics)

    def climatology(self, phases: Phases) -> Fields:
        return np.tensordot(self.clock(phases), self.coefficients, 1)

    def to_anomalies(self, frames: Fields, phases: Phases) -> Fields:
        anomalies = np.empty(frames.shape, np.float32)
        for block in _blocks(frames):
            anomalies[block] = (frames[block] - self.climatology(phases[block])) / self.scale
        return anomalies

    def to_values(self, anomalies: Fields, phases: Phases) -> Fields:
        return self.climatology(phases) + self.scale * anomalies

    def describe(self) -> str:
        counts = np.bincount(_CYCLES[self.harmonics], minlength=2)
        return f"mean, {counts[0]} daily and {counts[1]} annual harmonics"


def fit_scaler(
    frames: Float[np.ndarray, "frames rows cols channels"],
    phases: Float[np.ndarray, "frames 2"],
    training: Int[np.ndarray, " training"],
    cell_means: bool = True,
    cycles: bool = True,
) -> Scaler:
    """Least squares in each cell, over its known values in the `training` frames alone."""
    harmonics = _resolved(phases[training]) & cycles & cell_means
    terms = _terms(phases[training], harmonics)
    cells = frames.reshape(len(frames), -1)
    coefficients = np.empty((terms.shape[1], cells.shape[1]))
    squares, counts = np.empty((2, cells.shape[1]))
    for block in _blocks(cells.T):
        values = cells[training, block].astype(float)
        coefficients[:, block] = _regress(terms, values)
        squares[block] = np.nansum((values - terms @ coefficients[:, block]) ** 2, 0)
        counts[block] = np.sum(~np.isnan(values), 0)
    coefficients = coefficients.reshape(-1, *frames.shape[1:])
    squares, counts = squares.reshape(frames.shape[1:]), counts.reshape(frames.shape[1:])
    if not cell_means:
        mean = np.nansum(counts * coefficients[0], (0, 1)) / counts.sum((0, 1))
        squares = squares + np.nan_to_num(counts * (coefficients[0] - mean) ** 2)
        coefficients = np.where(counts > 0, mean, np.nan)[None]
    scale = np.sqrt(squares.sum((0, 1)) / counts.sum((0, 1)))
    # A constant channel has only rounding left, which must not be blown up to unit size.
    rounding = 1e-12 * np.nanmax(np.abs(coefficients[0]), (0, 1))
    return Scaler(harmonics, coefficients, np.where(scale > rounding, scale, 1.0))


def _resolved(phases: np.ndarray) -> np.ndarray:
    """The harmonics whose whole period the phases cover, at two or more points a wave."""
    allowed = []
    for cycle in phases.T:
        points = np.unique(cycle.round(6) % 1)
        gaps = np.diff(points, append=points[0] + 1)
        steps = np.diff(cycle) % 1
        usual = np.median(steps) if len(steps) else 0
        covered = gaps.max() <= max(1.5 * usual, _LONGEST_UNCOVERED)
        allowed.append(0.5 / gaps.max() + 1e-3 if covered else 0)
    # With few frames for each term, the fit would only memorise them.
    return (np.array(allowed)[_CYCLES] >= _ORDERS) & (len(phases) >= 4 * _ORDERS + 2)


def _terms(phases: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * _ORDERS[harmonics] * phases[..., _CYCLES[harmonics]]
    return np.concatenate([np.ones_like(phases[..., :1]), np.cos(angles), np.sin(angles)], -1)


def _regress(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, 0) / known.sum(0)
    centred = np.where(known, values - mean, 0)
    coefficients = np.linalg.pinv(terms, rcond=1e-3) @ centred
    partial = known.any(0) & ~known.all(0)
    if partial.any():
        products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
        grams = (known[:, partial].T @ products).reshape(-1, terms.shape[1], terms.shape[1])
        # A cell that is missing for a season cannot pin its waves down, so they shrink to zero.
        ridge = 1e-3 + 0.01 * (~known[:, partial]).sum(0)
        grams += ridge[:, None, None] * np.diag(np.arange(terms.shape[1]) > 0)
        moments = centred[:, partial].T @ terms
        coefficients[:, partial] = np.linalg.solve(grams, moments[..., None])[..., 0].T
    coefficients[0] += mean
    return coefficients


def _blocks(array: np.ndarray) -> list[slice]:
    length = max(1, _VALUES_A_BLOCK // array[0].size)
    return [slice(start, start + length) for start in range(0, len(array), length)]
