from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax import STNN, DelayDecoder, Draft, STNNConfig
from stacjax.stnn.embedding import delay_vectors

ROWS = np.random.default_rng(0).normal(size=(2, 9, 5)).astype("f")

# Each program runs once on a few numbers, so optimising it would only cost time.
jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def random_variables(model, *inputs):
    """Every weight random, since the last layer of a fresh network is zero."""
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    return jax.tree.map(lambda leaf: jax.device_put(rng.normal(0, 0.2, leaf.shape)), shapes)


def test_a_fresh_network_gives_its_draft():
    model = STNN(STNNConfig(width=8), columns=5, horizon=7)
    variables = jit(model.init)(jax.random.key(0), ROWS)
    np.testing.assert_array_equal(jit(model.apply)(variables, ROWS), ROWS[:, [-1] * 7])
    repeating = Draft(np.eye(9, dtype="f")[-3:], np.ones(3, "f"), np.ones((), "f"))
    ahead = jit(model.apply)(variables, ROWS, repeating)
    np.testing.assert_array_equal(ahead, ROWS[:, [6, 7, 8, 6, 7, 8, 6]])


@pytest.mark.parametrize(
    ("config", "rows_read"),
    [
        (STNNConfig(width=8, heads=2, layers=2), range(9)),
        pytest.param(STNNConfig(width=8, softmax=True), range(9), marks=pytest.mark.slow),
        pytest.param(STNNConfig(width=8, latest=False), [0], marks=pytest.mark.slow),
    ],
)
def test_which_rows_of_the_other_columns_reach_the_first_lead(config, rows_read):
    model = STNN(config, columns=5, horizon=9)
    variables = random_variables(model, ROWS)
    gradient = jit(jax.grad(lambda rows: model.apply(variables, rows)[0, 0]))(ROWS[0])
    for column in range(1, 5):
        assert np.flatnonzero(gradient[:, column]).tolist() == list(rows_read)


@pytest.mark.slow
def test_the_scan_equals_algorithm_s1_written_as_a_loop():
    model = STNN(STNNConfig(width=8, latest=False), columns=5, horizon=9)
    variables, draft = random_variables(model, ROWS), Draft.last_value(1, 9)
    step = jit(lambda windows: model.apply(variables, windows, jnp.arange(5), draft, method="step"))
    table = ROWS[0]
    for _ in range(9):
        table = np.concatenate([table, step(table[-9:].T).T])
    batched = jit(jax.vmap(model.apply, (None, 0)))(variables, ROWS)
    np.testing.assert_allclose(batched[0], table[9:], atol=1e-4)
    np.testing.assert_allclose(jit(model.apply)(variables, ROWS), batched, atol=1e-4)


def test_the_decoder_never_looks_ahead():
    decoder, rng = DelayDecoder(STNNConfig(width=8, layers=2)), np.random.default_rng(0)
    delays, encoded = jnp.array(rng.normal(size=(3, 6, 8))), jnp.array(rng.normal(size=(4, 8)))
    variables = random_variables(decoder, delays, encoded)
    gradient = jit(jax.grad(lambda y: decoder.apply(variables, y, encoded)[1, 3].sum()))(delays)
    assert np.argwhere(np.abs(gradient).sum(-1)).tolist() == [[1, 0], [1, 1], [1, 2], [1, 3]]


def test_delay_vectors():
    series = jnp.arange(30.0).reshape(3, 10)
    assert delay_vectors(series, jnp.array([2, 0]), 4, 3).tolist() == [[24, 25, 26], [4, 5, 6]]
