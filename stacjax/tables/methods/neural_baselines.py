"""The paper's two neural baselines: a recurrent network and a Koopman autoencoder."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int, Key

from stacjax.layers.dense import Dense
from stacjax.parallel.devices import Devices, in_full_precision
from stacjax.tables.series import Ahead, TrainingSeries
from stacjax.training.config import SettledConfig
from stacjax.training.fixed import train_briefly
from stacjax.training.step import PerExample, Stepper, Weights

Batch = Float[Array, "batch rows columns"]

_TRAINING, _STEPS = SettledConfig(batch=16, learning_rate=0.01, weight_decay=0.01), 1000
_MOST_ROWS = 20


class Recurrent(nn.Module):
    """A GRU reads the rows, and then its own forecasts."""

    width: int = 32

    @nn.compact
    def __call__(self, rows: Batch, horizon: int) -> Batch:
        """The last known row as the network gives it, and `horizon` more."""
        width, length = self.width, rows.shape[1]
        read = Dense(rows.shape[-1]).affine(width)

        def advance(cell: nn.GRUCell, state: Array, row: Array) -> tuple[Array, Array]:
            expected = read(state)
            return cell(state, jnp.where(jnp.isnan(row), expected, row))[0], expected

        scan = nn.scan(
            advance,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
        )
        rows = jnp.pad(rows, ((0, 0), (0, horizon), (0, 0)), constant_values=jnp.nan)
        return scan(nn.GRUCell(width), jnp.zeros((len(rows), width)), rows)[1][:, length - 1 :]


class Koopman(nn.Module):
    """Encodes the last row, advances its code by one matrix, and decodes."""

    width: int = 32
    code: int = 8

    @nn.compact
    def __call__(self, rows: Batch, horizon: int) -> Batch:
        """The last known row as the network gives it, and `horizon` more."""
        code = Dense(self.code)(jnp.tanh(Dense(self.width)(rows[:, -1])))
        operator = jnp.eye(self.code) + self.param("operator", nn.zeros_init(), 2 * (self.code,))
        _, codes = jax.lax.scan(lambda code, _: (code @ operator, code), code, length=horizon + 1)
        return Dense(rows.shape[-1])(jnp.tanh(Dense(self.width)(codes))).swapaxes(0, 1)


@dataclass(frozen=True)
class _Rollouts:
    """The squared error of forecasting `length` rows from as many."""

    network: nn.Module
    length: int

    def loss(
        self,
        weights: Weights,
        data: Array,
        examples: Int[Array, " batch"],
        keys: Key[Array, " batch"],
        progress: Float[Array, ""],
    ) -> tuple[PerExample, dict[str, PerExample]]:
        errors = self.errors(weights, data, examples)[:, 0]
        return errors, {"loss": errors}

    def cpu_batch(self, data: Array) -> int:
        return _TRAINING.batch

    def errors(self, weights: Weights, data: Array, examples: Array) -> Float[Array, "batch 1"]:
        rows = data[examples[:, None] + jnp.arange(2 * self.length)[None]]
        ahead: Any = self.network.apply(weights["model"], rows[:, : self.length], self.length)
        truth = rows[:, self.length - 1 :]
        missed = jnp.where(jnp.isnan(truth), 0, ahead - jnp.nan_to_num(truth))
        return jnp.mean(missed**2, (1, 2))[:, None]


def neural_forecast(network: nn.Module, series: TrainingSeries, horizon: int, seed: int) -> Ahead:
    """Train on every window of the known rows, then forecast from the last."""
    length = int(np.clip(min(horizon, len(series) // 3), 2, _MOST_ROWS))
    rows = np.pad(series.values, ((length - 1, 0), (0, 0)), "edge").astype(np.float32)
    latest, devices = rows[None, -length:], Devices.for_batch(_TRAINING.batch)
    weights = {"model": jax.jit(partial(network.init, horizon=1))(jax.random.key(seed), latest)}
    data = np.pad(rows, ((0, length), (0, 0)), constant_values=np.nan)
    stepper = Stepper(_Rollouts(network, length), weights, data, _TRAINING, seed, devices)
    trained = train_briefly(stepper, len(series) - 1, _STEPS)["model"]
    forecast = jax.jit(in_full_precision(partial(network.apply, horizon=horizon)))
    return np.asarray(forecast(trained, latest)[0, 1:])
