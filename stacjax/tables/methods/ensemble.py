"""Training a small STNN for each set of known rows, all at once, and forecasting with them."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Float, PyTree
from numpy.lib.stride_tricks import sliding_window_view

from stacjax.parallel.devices import Devices, in_full_precision
from stacjax.stnn.model import STNN, Draft
from stacjax.stnn.objective import PLACES, EnsembleObjective, Lesson
from stacjax.tables.config import TableConfig
from stacjax.tables.known import Known
from stacjax.tables.methods.ridge import MOST_LAGS, ridge_map, ridge_window
from stacjax.training.config import TrainingConfig
from stacjax.training.fixed import train_briefly
from stacjax.training.step import Stepper

_SPREAD_COLUMNS = 256


def network_forecasts(
    members: Sequence[Known], horizon: int, config: TableConfig, seed: int
) -> Float[np.ndarray, "members leads columns"]:
    """Each member's scaled forecast, from a network that has seen its rows and no others."""
    devices = Devices.for_training(config.batch)
    network = STNN(config.model, members[0].values.shape[1], horizon)
    lessons = lessons_of(members, network, config.ridge)
    stepper = ensemble_stepper(network, lessons, config, seed, devices)
    params = train_briefly(stepper, PLACES, config.steps)["ensemble"]
    history = np.shape(lessons.draft.matrix)[-1]
    rows = np.stack([_led_in(known, history)[-history:] for known in members]).astype(np.float32)
    return np.asarray(_forecast(network, params, rows, lessons.draft), float)


def ensemble_stepper(
    network: STNN, lessons: Lesson, config: TableConfig, seed: int, devices: Devices
) -> Stepper:
    """The shared training step, over all the members' weights."""
    # Clipping by the norm of all the members would let one learn of another's rows.
    training = TrainingConfig(config.batch, learning_rate=config.learning_rate, clip_norm=np.inf)
    weights = {"ensemble": _initial(network, lessons.draft, seed)}
    return Stepper(EnsembleObjective(network), weights, lessons, training, seed, devices)


def lessons_of(members: Sequence[Known], network: STNN, ridge: bool) -> Lesson:
    """The members' lessons, stacked."""
    lengths = [len(known) for known in members]
    history = ridge_window(max(lengths)) if network.config.latest else network.horizon
    stride = min(network.config.stride(network.horizon), max(1, min(lengths) // 3), MOST_LAGS)

    def lesson(known: Known) -> Lesson:
        window = min(ridge_window(len(known)), history)
        unknown = ((0, max(lengths) - len(known) + stride), (0, 0))
        series = np.pad(_led_in(known, history), unknown, constant_values=np.nan).T
        draft = _draft(known, window if ridge else 1, stride, history)
        return Lesson(series.astype(np.float32), np.array(window), np.array(len(known)), draft)

    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(lesson, members))


def _led_in(known: Known, history: int) -> np.ndarray:
    return np.pad(known.values, ((history, 0), (0, 0)), "edge")


def _draft(known: Known, window: int, stride: int, history: int) -> Draft:
    # A nearly unpenalised ridge would magnify the network's roughness at every pass.
    matrix = ridge_map(known, window, stride, least=1e-3) if window > 1 else np.ones((stride, 1))
    some = known.values[:, :: 1 + known.values.shape[1] // _SPREAD_COLUMNS]
    before, after = np.split(sliding_window_view(some, window + stride, 0), [window], -1)
    spread = np.sqrt(np.mean((before @ matrix.T - after) ** 2, (0, 1))) + 1e-4
    pace = np.diff(known.values, axis=0).std() + 1e-6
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
