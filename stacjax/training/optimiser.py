"""AdamW with a warm-up and a cosine decay, and a moving average of the weights."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PyTree

from stacjax.training.config import SettledConfig

Flat = dict[str, Float[Array, " _"]]
"""Each network's weights as one vector, so that its update is a few large kernels."""

_LEAST_WARM_UP_STEPS = 20
_WARM_UP_SHARE = 0.03
_LONGEST_AVERAGE = 1000


class TrainState(NamedTuple):
    """All that a step changes."""

    step: Int[Array, ""]
    weights: Flat
    average: Flat
    """A moving average of the weights. It is what validation scores and forecasts use."""
    optimiser: dict[str, optax.OptState]


def learning_rates(
    peak: float, steps: Int[Array, " steps"], total: Int[Array, ""]
) -> Float[Array, " steps"]:
    """The rate of these steps, in a run of `total`: a linear warm-up times a cosine decay."""
    # Optax's lengths cannot be traced, so its schedules are given the share of each that is done.
    warm_up, decay = optax.linear_schedule(0.0, 1.0, 1), optax.cosine_decay_schedule(peak, 1)
    warm_up_steps = jnp.maximum(_LEAST_WARM_UP_STEPS, _WARM_UP_SHARE * total)
    return jnp.asarray(warm_up((steps + 1) / warm_up_steps) * decay(steps / total))


class Optimiser:
    """Each network has its own clipping and moments."""

    def __init__(self, config: SettledConfig, weights: dict[str, PyTree]) -> None:
        self._leaves = {name: jax.tree.leaves(tree) for name, tree in weights.items()}
        self._fan_in = config.fan_in
        self._adamw = optax.chain(
            optax.clip_by_global_norm(config.clip_norm),
            optax.scale_by_adam(b2=0.98),
            optax.add_decayed_weights(config.weight_decay),
        )

    def initial_state(self) -> TrainState:
        """Made on the host, where it needs no compiling."""
        flat: dict = {
            name: np.concatenate([leaf.ravel() for leaf in leaves])
            for name, leaves in self._leaves.items()
        }
        shapes = {name: jax.eval_shape(self._adamw.init, vector) for name, vector in flat.items()}
        moments = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return TrainState(jnp.zeros((), jnp.int32), flat, flat, moments)

    def update(self, state: TrainState, gradients: Flat, rate: Float[Array, ""]) -> TrainState:
        # The average reaches back over about a third of the steps so far.
        newest_share = jnp.maximum(3 / (state.step + 3), 1 / _LONGEST_AVERAGE)
        weights, moments = {}, {}
        for name, old in state.weights.items():
            change, moments[name] = self._adamw.update(gradients[name], state.optimiser[name], old)
            weights[name] = old - rate * self._rate_factors(name) * change
        average = optax.incremental_update(weights, state.average, newest_share)
        return TrainState(state.step + 1, weights, average, moments)

    def _rate_factors(self, name: str) -> np.ndarray | float:
        """Below 1 for the weights of a matrix that has more inputs than `fan_in`."""
        if not self._fan_in:
            return 1.0
        leaves = self._leaves[name]
        factors = [min(1, self._fan_in / len(leaf)) if leaf.ndim == 2 else 1 for leaf in leaves]
        return np.repeat(factors, [leaf.size for leaf in leaves]).astype(np.float32)
