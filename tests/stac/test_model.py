from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax import STAC, ModelConfig
from stacjax.layers.patches import as_frames, as_images
from stacjax.layers.stencil import stencil_forecast

CONFIG = ModelConfig(width=8, fourier_layers=1, segment=2)
RNG = np.random.default_rng(0)
HISTORY, TRUTH = RNG.normal(size=(2, 3, 7, 9, 2)), RNG.normal(size=(2, 6, 7, 9, 2))


def random_variables(model, history=HISTORY):
    """Every weight random, since the decoder of a fresh model outputs zero."""
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(model.init, jax.random.key(0), history)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape).astype("f"), shapes)
    linear = variables["params"]["linear"]
    linear.update(trust=np.ones((), "f"), spread=np.ones((6, 2), "f"))
    if "stencil" in linear:
        linear["stencil"] *= 0.2
    return variables


def run(model, variables, *arguments, **options):
    return np.asarray(
        jax.jit(model.apply, static_argnums=2)(variables, HISTORY, *arguments, **options)
    )


@pytest.fixture(scope="module")
def model():
    return STAC(CONFIG, horizon=6)


@pytest.fixture(scope="module")
def variables(model):
    return random_variables(model)


@pytest.fixture(scope="module")
def forecast(model, variables):
    return run(model, variables)


def test_untrained_model_is_its_linear_path(model, variables):
    fresh = jax.jit(model.init)(jax.random.key(0), HISTORY)
    stencil = fresh["params"]["linear"]["stencil"] = jnp.asarray(
        variables["params"]["linear"]["stencil"]
    )
    expected = jax.jit(lambda x: as_frames(stencil_forecast(as_images(x), stencil, False, 6)))(
        HISTORY
    )
    np.testing.assert_allclose(run(model, fresh), expected, atol=1e-6)


def test_a_longer_forecast_starts_with_the_shorter_one(model, variables, forecast):
    longer = run(model, variables, 23)
    assert longer.shape == (2, 23, 7, 9, 2)
    np.testing.assert_allclose(longer[:, :6], forecast, atol=1e-5)


@pytest.mark.slow
def test_cache_changes_late_forecasts_only():
    """With the history as one segment, one and three slots differ once two maps are cached."""
    long, short = (STAC(replace(CONFIG, segment=3, cache_slots=n), horizon=6) for n in (3, 1))
    variables = random_variables(long)
    remembering = run(long, variables, 12)
    propagator = variables["params"]["cell"]["propagator"]
    propagator["age_bias"] = propagator["age_bias"][:1]
    change = np.abs(remembering - run(short, variables, 12)).max((0, 2, 3, 4))
    assert change[:6].max() < 1e-6
    assert change[6:].min() > 1e-4


def test_nothing_leaks_from_the_future(model, variables, forecast):
    """Under full teacher forcing, a segment depends on the truth before it and on no other."""
    taught = jax.jit(
        lambda truth, mixup: model.apply(
            *jax.device_put((variables, HISTORY)), truth=truth, mixup=mixup
        )
    )
    forced = np.ones((2, 3))
    for start in (0, 2, 4):
        spoiled = TRUTH.copy()
        spoiled[:, start:] += 3
        change = np.abs(taught(spoiled, forced) - taught(TRUTH, forced)).max((0, 2, 3, 4))
        assert (change[: start + 2] == 0).all()
        assert (change[start + 2 :] > 1e-4).all()
    np.testing.assert_allclose(taught(TRUTH, 0 * forced), forecast, atol=1e-5)
    np.testing.assert_allclose(taught(np.nan * TRUTH, forced), forecast, atol=1e-5)


@pytest.mark.slow
def test_unrolled_scan_gives_the_same_forecast(variables, forecast):
    unrolled = STAC(replace(CONFIG, unroll=4), horizon=6)
    np.testing.assert_allclose(run(unrolled, variables), forecast, atol=1e-5)


def test_bfloat16_stays_close_to_float32(variables, forecast):
    result = run(STAC(CONFIG, horizon=6, dtype=jnp.bfloat16), variables)
    assert result.dtype == np.float32
    assert 0 < np.abs(result - forecast).max() < 0.05


@pytest.mark.parametrize(
    ("switch", "part"),
    [
        ("spatial", "spatial"),
        ("temporal", "temporal"),
        ("channel_attention", "excite"),
        ("cache", "propagator"),
        ("linear_path", "stencil"),
    ],
)
def test_each_switch_removes_its_part(variables, switch, part):
    ablated = STAC(replace(CONFIG, **{switch: False}), horizon=6)
    fewer = random_variables(ablated)
    assert part in str(jax.tree.structure(variables))
    assert part not in str(jax.tree.structure(fewer))
    assert jax.eval_shape(ablated.apply, fewer, HISTORY).shape == TRUTH.shape


@pytest.mark.slow
def test_every_weight_gets_a_gradient_under_a_users_vmap_and_grad():
    model = STAC(replace(CONFIG, solver_steps=2, solver="midpoint"), horizon=6, wrap=True)

    def loss(variables):
        forecasts = jax.vmap(lambda one: model.apply(variables, one[None])[0])(jnp.asarray(HISTORY))
        return jnp.mean((forecasts - TRUTH) ** 2)

    gradients = jax.jit(jax.grad(loss))(random_variables(model))
    for path, leaf in jax.tree.leaves_with_path(gradients):
        assert 0 < np.abs(leaf).max() < np.inf, path


@pytest.mark.slow
def test_forward_and_reverse_derivatives_agree_with_and_without_remat():
    """On a grid large enough for every fast form, which brings derivative rules of its own."""
    history, change = RNG.normal(size=(2, 1, 3, 27, 30, 2)).astype("f")
    slopes = []
    for remat in (False, True):
        model = STAC(replace(CONFIG, patch=8, remat=remat), horizon=6)
        weights = random_variables(model, history)

        def total(history, model=model, weights=weights):
            return jnp.sum(jnp.sin(model.apply(jax.device_put(weights), history, 8)))

        slopes.append(np.vdot(jax.jit(jax.grad(total))(history), change))
    slopes.append(jax.jit(lambda *pair: jax.jvp(total, *pair)[1])((history,), (change,)))
    np.testing.assert_allclose(slopes, slopes[0], rtol=1e-3)


@pytest.mark.parametrize(
    ("grid", "history", "horizon"), [((121, 240), 13, 12), ((33, 49), 10, 1), ((7, 9), 10, 23)]
)
def test_any_grid_and_lengths_give_exactly_that_shape(grid, history, horizon):
    model, frames = STAC(ModelConfig(width=8), horizon), np.ones((1, history, *grid, 1), "f")
    forecast, _ = jax.eval_shape(model.init_with_output, jax.random.key(0), frames)
    assert forecast.shape == (1, horizon, *grid, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "midpoint"},
        pytest.param({"unroll": 1}, marks=pytest.mark.slow),
        pytest.param(
            {"cache": False, "solver_steps": 2, "solver": "euler"}, marks=pytest.mark.slow
        ),
    ],
)
def test_an_accelerators_rollout_has_the_cpus_value_and_gradient(accelerator, settings):
    """Written out, with the history as one batch and pooled gradients, or else as a scan."""
    model = STAC(replace(CONFIG, cache_slots=2, **settings), horizon=6, wrap=True)

    def loss(variables):
        history, truth = (as_images(jnp.asarray(frames)) for frames in (HISTORY, TRUTH))
        teaching = {"truth": truth, "mixup": jnp.full((2, 3), 0.3), "reverse_only": True}
        return jnp.sum(jnp.sin(model.apply(variables, history, 6, **teaching, method="rollout")))

    variables = random_variables(model)
    expected = jax.jit(jax.value_and_grad(loss))(variables)
    accelerator()
    results = jax.jit(jax.value_and_grad(loss))(variables)
    for actual, wanted in zip(*map(jax.tree.leaves, (results, expected)), strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-4 * np.abs(wanted).max())
