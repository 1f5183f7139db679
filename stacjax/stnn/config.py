"""STNN's settings. Imports nothing heavy, so that `--help` stays quick."""

import math
from dataclasses import dataclass

from stacjax.errors import InputError, require_at_least


@dataclass(frozen=True)
class STNNConfig:
    """The network."""

    width: int = 32
    """Length of a token."""
    heads: int = 1
    """Heads of each attention."""
    layers: int = 1
    """Blocks in the encoder, and in the decoder."""
    passes: int = 3
    """The horizon is forecast in this many equal parts, each fed back for the next."""
    softmax: bool = False
    """Use softmax attention in place of continuous attention. This is STNN*."""
    latest: bool = True
    """Let the encoder read the latest rows. Without it, Algorithm S1 runs as written: one row a
    pass, from the row that lies one horizon back."""

    def __post_init__(self) -> None:
        require_at_least(
            1, width=self.width, heads=self.heads, layers=self.layers, passes=self.passes
        )
        if self.width % self.heads:
            raise InputError(f"width {self.width} must be a multiple of heads {self.heads}.")

    def stride(self, horizon: int) -> int:
        """The rows that one pass forecasts."""
        return math.ceil(horizon / self.passes) if self.latest else 1
