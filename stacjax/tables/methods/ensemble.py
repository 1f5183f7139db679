"""Training a small STNN for each training series, all at once, and forecasting with them."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Float, PyTree
from numpy.lib.stride_tricks import sliding_window_view

from stacjax.parallel.devices import Devices, in_full_precision
from stacjax.stnn.model import STNN, Draft
from stacjax.stnn.objective import EPOCH_SIZE, EnsembleObjective, MemberData
from stacjax.tables.config import TableConfig
from stacjax.tables.methods.ridge import MOST_LAGS, ridge_map, ridge_window
from stacjax.tables.series import TrainingSeries
from stacjax.training.config import TrainingConfig
from stacjax.training.fixed import train_briefly
from stacjax.training.step import Stepper

_SPREAD_COLUMNS = 256


def network_forecasts(
    members: Sequence[TrainingSeries], horizon: int, config: TableConfig, seed: int
) -> Float[np.ndarray, "members leads columns"]:
    """Each member's scaled forecast, from a network that has seen its rows and no others."""
    devices = Devices.for_training(config.batch)
    network = STNN(config.model, members[0].values.shape[1], horizon)
    data = training_data(members, network, config.ridge)
    stepper = ensemble_stepper(network, data, config, seed, devices)
    params = train_briefly(stepper, EPOCH_SIZE, config.steps)["ensemble"]
    history = np.shape(data.draft.matrix)[-1]
    rows = np.stack([_padded(series, history)[-history:] for series in members]).astype(np.float32)
    return np.asarray(_forecast(network, params, rows, data.draft), float)


def ensemble_stepper(
    network: STNN, data: MemberData, config: TableConfig, seed: int, devices: Devices
) -> Stepper:
    """The shared training step, over all the members' weights."""
    # Clipping by the norm of all the members would let one learn of another's rows.
    training = TrainingConfig(config.batch, learning_rate=config.learning_rate, clip_norm=np.inf)
    weights = {"ensemble": _initial(network, data.draft, seed)}
    return Stepper(EnsembleObjective(network), weights, data, training, seed, devices)


def training_data(members: Sequence[TrainingSeries], network: STNN, ridge: bool) -> MemberData:
    """What each member is trained on, padded to one shape and stacked."""
    lengths = [len(series) for series in members]
    history = ridge_window(max(lengths)) if network.config.latest else network.horizon
    stride = min(network.config.stride(network.horizon), max(1, min(lengths) // 3), MOST_LAGS)

    def member_data(series: TrainingSeries) -> MemberData:
        window = min(ridge_window(len(series)), history)
        unknown = ((0, max(lengths) - len(series) + stride), (0, 0))
        rows = np.pad(_padded(series, history), unknown, constant_values=np.nan).astype(np.float32)
        draft = _draft(series, window if ridge else 1, stride, history)
        return MemberData(rows.T, np.array(window), np.array(len(series)), draft)

    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(member_data, members))


def _padded(series: TrainingSeries, history: int) -> np.ndarray:
    """With `history` copies of the first row before it, so that every window is whole."""
    return np.pad(series.values, ((history, 0), (0, 0)), "edge")


def _draft(series: TrainingSeries, window: int, stride: int, history: int) -> Draft:
    """The ridge from `window` rows to `stride` more, or with a window of 1 the last value."""
    # A nearly unpenalised ridge would magnify the network's roughness at every pass.
    matrix = ridge_map(series, window, stride, least=1e-3) if window > 1 else np.ones((stride, 1))
    some = series.values[:, :: 1 + series.values.shape[1] // _SPREAD_COLUMNS]
    before, after = np.split(sliding_window_view(some, window + stride, 0), [window], -1)
    spread = np.sqrt(np.mean((before @ matrix.T - after) ** 2, (0, 1))) + 1e-4
    pace = np.diff(series.values, axis=0).std() + 1e-6
    matrix = np.pad(matrix, ((0, 0), (history - window, 0)))
    return Draft(*(np.asarray(part, np.float32) for part in (matrix, spread, pace)))


# This runs once, so optimising it would cost more than it saves.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def _initial(network: STNN, drafts: Draft, seed: int) -> PyTree:
    members, _, history = np.shape(drafts.matrix)
    windows, which = jax.numpy.zeros((1, history)), jax.numpy.zeros(1, int)
    keys = jax.random.split(jax.random.key(seed), members)
    init = partial(network.init, method="step")
    return jax.vmap(init, (0, None, None, 0))(keys, windows, which, drafts)["params"]


@partial(jax.jit, static_argnums=0)
@in_full_precision
def _forecast(network: STNN, params: PyTree, rows: np.ndarray, drafts: Draft) -> jax.Array:
    """One member at a time, which bounds the memory of a wide table."""
    return jax.lax.map(lambda each: network.apply(*each), ({"params": params}, rows, drafts))
