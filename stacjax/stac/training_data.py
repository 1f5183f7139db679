"""What STAC trains on."""

from typing import NamedTuple

from jaxtyping import Array, Float, Int


class TrainingData(NamedTuple):
    """The arrays that stay on the device through training."""

    anomalies: Float[Array, "frames channels rows cols"]
    """NaN where missing. Where a `Feed` brings the windows, any one window stands in for them."""
    clock: Float[Array, "frames terms"]
    static: Float[Array, "rows cols fields"]
    area: Float[Array, "rows cols"]
    emphasis: Float[Array, "leads outputs"]
    """The weight of each lead's squared error, for the leading channels, which are forecast."""
    climatology: Float[Array, "terms outputs rows cols"]
    """With `scale`, turns anomalies into whole fields on a range of 0 to 1, for SSIM."""
    scale: Float[Array, " outputs"]
    linear: dict[str, Float[Array, "..."]]
    """The parameters of the linear path, which are not trained."""
    starts: Int[Array, " windows"] | None = None
    """If given, `anomalies` holds only the windows that start at these frames, end to end."""
