"""STAC's settings. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Literal

from stacjax.errors import InputError, require_at_least


@dataclass(frozen=True)
class ModelConfig:
    """Sizes and switches of the network."""

    width: int = 48
    """Channels of a token, in the spatial and the temporal module alike."""
    heads: int = 2
    """Attention heads; they must divide the width."""
    fourier_layers: int = 2
    """Fourier layers in the spatial module."""
    patch: int | None = None
    """Cells along a token's side. By default it follows from the grid."""
    segment: int | None = None
    """Frames that a rollout step forecasts. By default the history, at most half the horizon."""
    cache_slots: int = 3
    """Past feature maps that the propagator remembers."""
    solver: Literal["rk4", "midpoint", "euler"] = "rk4"
    """The temporal module's ODE solver."""
    solver_steps: int = 1
    """Solver steps for each segment."""
    spatial: bool = True
    """Use the frequency-enhanced spatial module."""
    temporal: bool = True
    """Use the ODE temporal module."""
    channel_attention: bool = True
    """Weigh the two modules' channels by attention when fusing them."""
    cache: bool = True
    """Use the cache propagator."""
    linear_path: bool = True
    """Forecast the departure from a least-squares stencil."""
    remat: bool = False
    """Compute each rollout step again for its gradient, in less memory and more time."""
    unroll: int | None = None
    """Rollout steps compiled in a row. More compiles slower and may run faster. By default 1, but
    on an accelerator all of a rollout of up to 12."""

    def __post_init__(self) -> None:
        require_at_least(4, width=self.width)
        require_at_least(0, fourier_layers=self.fourier_layers)
        require_at_least(
            1,
            heads=self.heads,
            patch=self.patch,
            segment=self.segment,
            cache_slots=self.cache_slots,
            solver_steps=self.solver_steps,
            unroll=self.unroll,
        )
        if self.width % self.heads:
            raise InputError(f"{self.heads} heads do not divide width {self.width}. Change either.")
        if not (self.spatial or self.temporal):
            raise InputError("The spatial and temporal modules are both off. Keep at least one.")

    def segment_for(self, history: int, horizon: int) -> int:
        """By default there are at least two steps, so that the cache has something to read."""
        return self.segment or min(history, -(-horizon // 2))


@dataclass(frozen=True)
class LossConfig:
    """The terms of the training loss. A weight of 0 leaves its term out."""

    mse: float = 1.0
    """Weight of the mean squared error of the scaled fields."""
    ssim: float = 0.1
    """Weight of 1 - SSIM."""
    adversarial: float = 0.002
    """Weight of the adversarial term."""
    teacher_forcing: float | None = None
    """Share of the run over which the truth fades out of the rollout's inputs; 0 never feeds it.
    By default 0.3 for a horizon of up to two segments, and 0 for a longer one."""
    balance_leads: bool = True
    """Divide each lead's squared error by the linear path's, so that short leads count too."""
    area_weights: bool = True
    """Weigh cells by their area. Scores always do."""

    def __post_init__(self) -> None:
        require_at_least(
            0,
            mse=self.mse,
            ssim=self.ssim,
            adversarial=self.adversarial,
            teacher_forcing=self.teacher_forcing,
        )

    def forcing(self, horizon: int, segment: int) -> float:
        """`teacher_forcing`, with its default settled. Long rollouts learn better without."""
        usual = 0.3 if horizon <= 2 * segment else 0.0
        return usual if self.teacher_forcing is None else self.teacher_forcing
