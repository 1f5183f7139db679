"""Climatology, and the scaled departures from it that models forecast."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from stacjax.data.store import Store, blocks

Phases = Float[np.ndarray, "*time 2"]
Fields = Float[np.ndarray, "*time rows cols channels"]

_ORDERS = np.array([1, 2, 3, 4, 1, 2])
_CYCLES = np.array([0, 0, 0, 0, 1, 1])  # Columns of the phases: the day, then the year.
_LONGEST_UNCOVERED = 1 / 24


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
        for block in blocks(np.arange(len(frames)), frames[0].size):
            anomalies[block] = (frames[block] - self.climatology(phases[block])) / self.scale
        return anomalies

    def to_values(self, anomalies: Fields, phases: Phases) -> Fields:
        return self.climatology(phases) + self.scale * anomalies

    def describe(self) -> str:
        counts = np.bincount(_CYCLES[self.harmonics], minlength=2)
        low, high = (extreme(self.coefficients[0], (0, 1)) for extreme in (np.nanmin, np.nanmax))
        if (low == high).all() and self.coefficients[..., 0].size > 1 and not counts.any():
            return "one mean for all the cells"
        return f"mean, {counts[0]} daily and {counts[1]} annual harmonics"


def fit_scaler(
    frames: Store,
    phases: Float[np.ndarray, "frames 2"],
    training: Int[np.ndarray, " training"],
    cell_means: bool = True,
    cycles: bool = True,
) -> Scaler:
    """Least squares in each cell, over its known values in the `training` frames alone."""
    harmonics = _resolved(phases[training]) & cycles & cell_means
    terms = _terms(phases[training], harmonics)
    shape = frames.shape[1:]
    coefficients, squares, counts = _regress(frames, training, terms)
    coefficients = coefficients.reshape(-1, *shape)
    squares, counts = squares.reshape(shape), counts.reshape(shape)
    if not cell_means:
        mean = np.nansum(counts * coefficients[0], (0, 1)) / counts.sum((0, 1))
        squares = squares + np.nan_to_num(counts * (coefficients[0] - mean) ** 2)
        coefficients = np.where(counts > 0, mean, np.nan)[None]
    scale = np.sqrt(squares.sum((0, 1)) / counts.sum((0, 1)))
    # A constant channel has only rounding left, which must not be blown up to unit size.
    rounding = 1e-12 * np.nanmax(np.abs(coefficients[0]), (0, 1))
    return Scaler(harmonics, coefficients, np.where(scale > rounding, scale, 1.0))


def means_persist(frames: Store, training: Int[np.ndarray, " training"]) -> bool:
    """Whether, in any channel, the first half's map of means foretells the second's at all.

    In a few hours of radar it does not: that map is only where the rain happened to be.
    """
    halves = np.array_split(training, 2)
    maps = [_regress(frames, half, np.ones((len(half), 1)))[0] for half in halves]
    both = np.ma.masked_invalid(np.reshape(maps, (2, -1, frames.shape[-1])))
    first, second = both - both.mean(1, keepdims=True)
    return bool((4 * (first * second).sum(0) > (first**2 + second**2).sum(0)).filled(True).any())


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


def _regress(frames: Store, training: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each cell's coefficients, residual sum of squares and count, from two passes over time."""
    size, width = frames[0].size, terms.shape[1]

    def passed() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in blocks(np.arange(len(training)), size):
            yield terms[block], frames[training[block]].reshape(len(block), size)

    counts, sums = np.zeros((2, size))
    for _, values in passed():
        counts += np.sum(~np.isnan(values), 0)
        sums += np.nansum(values, 0, float)
    mean = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
    partial = (counts > 0) & (counts < len(training))
    moments, squares = np.zeros((width, size)), np.zeros(size)
    grams = np.zeros((partial.sum(), width, width))
    for some, values in passed():
        centred = np.nan_to_num(values - mean, copy=False)
        moments += some.T @ centred
        squares += np.einsum("tc,tc->c", centred, centred)
        grams += np.tensordot(~np.isnan(values[:, partial]).T, some[:, :, None] * some[:, None], 1)
    coefficients = np.linalg.pinv(terms.T @ terms, rcond=1e-6, hermitian=True) @ moments
    # A cell that is missing for a season cannot pin its waves down, so they shrink to zero.
    ridge = 1e-3 + 0.01 * (len(training) - counts[partial, None])
    ridge = ridge * (np.arange(width) > 0)
    own = np.linalg.solve(grams + ridge[..., None] * np.eye(width), moments.T[partial, :, None])
    coefficients[:, partial] = own[..., 0].T
    explained = np.sum(coefficients * moments, 0)
    explained[partial] += np.sum(ridge * own[..., 0] ** 2, 1)
    coefficients[0] += mean
    # The difference is rounding once the cycles explain nearly everything.
    return coefficients, np.maximum(squares - explained, 1e-14 * squares), counts
