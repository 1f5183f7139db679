"""What an ensemble of STNNs minimises. Each member has rows of its own to learn from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Key, PyTree

from stacjax.stnn.embedding import delay_vectors
from stacjax.stnn.model import STNN, Draft

PerExample = Float[Array, " batch"]
Weights = dict[str, PyTree]

EPOCH_SIZE = 1009
"""Examples in an epoch. They are spread evenly over each member's origins, however many."""

_COLUMNS_PER_EXAMPLE = 24


class MemberData(NamedTuple):
    """What one member learns from. Stacked, a leading axis counts the members."""

    series: Float[ArrayLike, "columns times"]
    """Scaled columns. The first value is repeated for one history before, and NaN follows."""
    first_origin: Int[Array | np.ndarray, ""]
    """The fewest rows that an example may forecast from."""
    rows: Int[Array | np.ndarray, ""]
    draft: Draft


@dataclass(frozen=True)
class EnsembleObjective:
    """The mean over targets of the RMSE of one pass, in units of the draft's error."""

    network: STNN

    def loss(
        self,
        weights: Weights,
        data: MemberData,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        """A sum over the members, so that each has the gradient it would have alone."""
        columns = self.network.columns
        if columns > _COLUMNS_PER_EXAMPLE:
            shape = (_COLUMNS_PER_EXAMPLE,)
            which = jax.vmap(lambda key: jax.random.randint(key, shape, 0, columns))(keys)
        else:
            which = self._all_columns(examples)
        losses = self._losses(weights, data, examples, which)
        return losses.sum(0), {"loss": losses.mean(0)}

    def cpu_batch(self, data: MemberData) -> int:
        return 4

    def errors(
        self, weights: Weights, data: MemberData, examples: Int[Array, " batch"]
    ) -> Float[Array, "batch 1"]:
        """The loss over all the columns."""
        return self._losses(weights, data, examples, self._all_columns(examples)).mean(0)[:, None]

    def _all_columns(self, examples: Int[Array, " batch"]) -> Int[Array, "batch columns"]:
        return jnp.tile(jnp.arange(self.network.columns), (len(examples), 1))

    def _losses(
        self, weights: Weights, data: MemberData, examples: Array, which: Array
    ) -> Float[Array, "members batch"]:
        def loss(params: PyTree, member: MemberData, example: Array, which: Array) -> Array:
            stride, history = jnp.shape(member.draft.matrix)
            origins = member.rows - member.first_origin
            origin = member.first_origin + example * origins // EPOCH_SIZE
            delays = delay_vectors(jnp.asarray(member.series), which, origin, history + stride)
            windows, truth = jnp.split(delays, [history], 1)
            ahead: Any = self.network.apply(
                {"params": params}, windows, which, member.draft, method="step"
            )
            missed = jnp.where(jnp.isnan(truth), 0, ahead - jnp.nan_to_num(truth))
            scaled = missed / jnp.expand_dims(member.draft.spread, 0)
            return jnp.sqrt(jnp.mean(scaled**2, 1) + 0.01).mean()

        each = jax.vmap(jax.vmap(loss, (None, None, 0, 0)), (0, 0, None, None))
        return each(weights["ensemble"], data, examples, which)
