"""What is learned from the training frames before any model: scaling, ranges and static fields."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from stacjax.data.config import DataConfig
from stacjax.data.record import Record
from stacjax.data.scaling import Scaler, fit_scaler, means_persist
from stacjax.errors import InputError

PerChannel = Float[np.ndarray, " channels"]


class Statistics(NamedTuple):
    """Everything that a model needs to know of its training values."""

    scaler: Scaler
    """The model's, which the settings may simplify."""
    baseline_scaler: Scaler
    """Each cell's mean and cycles, whatever the settings, so that no baseline is weakened."""
    low: PerChannel
    span: PerChannel
    """With `low`, the range of the training values; 1 for a constant."""
    bounds: Float[np.ndarray, "2 channels"]
    static: Float[np.ndarray, "rows cols fields"]
    """Standardised: each channel's mean field, where it is known, and the user's static fields."""

    @classmethod
    def fit(
        cls, record: Record, training: Bool[np.ndarray, "trajectories time"], config: DataConfig
    ) -> "Statistics":
        frames, chosen = record.frames, np.flatnonzero(training)
        # Mid-month stamps fall at noon or at midnight, which is no sample of the daily cycle.
        phases = record.phases * [record.schema.step.unit != "months", 1]
        full = scaler = fit_scaler(frames, phases, chosen)
        cell_means = config.cell_means and (full.harmonics.any() or means_persist(frames, chosen))
        if not (cell_means and config.cycles):
            scaler = fit_scaler(frames, phases, chosen, bool(cell_means), config.cycles)
        low, high = _range(record.extremes[:, chosen])
        mean = scaler.coefficients[0]
        static = _standardised(np.concatenate([mean, np.isnan(mean), record.static], -1))
        span = np.where(high > low, high - low, 1.0)
        return cls(scaler, full, low, span, _bounds(record, low, high, config), static)

    def require_similar(self, record: Record) -> None:
        """Refuse values wholly outside the training range by more than its width.

        That is what other units look like when the file's label is absent or out of date.
        """
        low, high = _range(record.extremes)
        far = (high < self.low - self.span) | (low > self.low + 2 * self.span)
        if far.any():
            at = int(far.argmax())
            name = [n for variable in record.schema.variables for n in variable.channel_names()][at]
            raise InputError(
                f"{name} in {record.name} runs from {low[at]:.5g} to {high[at]:.5g}, but the model "
                f"was trained on {self.low[at]:.5g} to {self.low[at] + self.span[at]:.5g}. "
                "Convert its units, or train on data like it."
            )

    def to_tree(self) -> dict:
        """As nested dicts of arrays. Checkpoints call the baselines' scaler `normal`."""
        tree = self._asdict()
        tree["scaler"] = self.scaler._asdict()
        tree["normal"] = tree.pop("baseline_scaler")._asdict()
        return tree

    @classmethod
    def from_tree(cls, tree: dict) -> "Statistics":
        arrays = {name: tree[name] for name in ("low", "span", "bounds", "static")}
        return cls(Scaler(**tree["scaler"]), Scaler(**tree["normal"]), **arrays)


def _range(extremes: Float[np.ndarray, "2 frames channels"]) -> tuple[PerChannel, PerChannel]:
    return np.fmin.reduce(extremes[0]).astype(float), np.fmax.reduce(extremes[1]).astype(float)


def _standardised(fields: np.ndarray) -> np.ndarray:
    masked = np.ma.masked_invalid(fields)
    deviation = masked.std((0, 1)) + 1e-9 * np.abs(masked).max((0, 1))
    return ((masked - masked.mean((0, 1))) / deviation).filled(0).astype(np.float32)


def _bounds(record: Record, low: np.ndarray, high: np.ndarray, config: DataConfig) -> np.ndarray:
    constant = low == high
    bounds = np.stack(
        [np.where(constant | (low == 0), low, -np.inf), np.where(constant, high, np.inf)]
    )
    channels = {variable.name: where for variable, where in record.schema.channel_slices()}
    for name, (least, most) in config.bounds.items():
        if name not in channels:
            raise InputError(
                f"Bounds are given for {name}, but the variables are: {', '.join(channels)}."
            )
        bounds[0, channels[name]] = -np.inf if least is None else least
        bounds[1, channels[name]] = np.inf if most is None else most
    return bounds
