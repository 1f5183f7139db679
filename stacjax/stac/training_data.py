"""What STAC trains on."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


class Windows(NamedTuple):
    """A batch of examples."""

    history: Float[Array, "batch history channels rows cols"]
    truth: Float[Array, "batch horizon channels rows cols"]
    clock: Float[Array, "batch frames terms"]


class TrainingData(NamedTuple):
    """The arrays that stay on the device through training."""

    anomalies: Float[Array, "frames channels rows cols"]
    """NaN where missing. Where a `Feed` brings the windows, any one window stands in for them."""
    clock: Float[Array, "frames terms"]
    static: Float[Array, "rows cols fields"]
    area: Float[Array, "rows cols"]
    lead_weights: Float[Array, "leads outputs"]
    """The weight of each lead's squared error, for the leading channels, which are forecast."""
    climatology: Float[Array, "terms outputs rows cols"]
    """With `scale`, turns anomalies into whole fields on a range of 0 to 1, for SSIM."""
    scale: Float[Array, " outputs"]
    linear: dict[str, Float[Array, "..."]]
    """The parameters of the linear path, which are not trained."""
    starts: Int[Array, " windows"] | None = None
    """If given, `anomalies` holds only the windows that start at these frames, end to end."""

    @property
    def outputs(self) -> int:
        return len(self.scale)

    def windows(
        self, examples: Int[Array, " batch"], history: int, horizon: int, unlabelled: int = 0
    ) -> Windows:
        """The windows that start at these frames. Their clock runs on for `unlabelled` frames."""
        places = examples
        if self.starts is not None:
            places = jnp.argmax(examples[:, None] == self.starts[None], 1) * (history + horizon)
        return Windows(
            _slices(self.anomalies, places, history),
            _slices(self.anomalies, places + history, horizon),
            _slices(self.clock, examples, history + horizon + unlabelled),
        )


def _slices(array: Array, starts: Array, length: int) -> Array:
    return jax.vmap(partial(jax.lax.dynamic_slice_in_dim, array, slice_size=length))(starts)
