"""The loop knows no model, so these tests fit one number to noisy targets."""

import time
from itertools import count

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stacjax import DivergedError, TrainingConfig
from stacjax.parallel.devices import Devices
from stacjax.training.batches import shuffled_batches
from stacjax.training.budget import Budget, default_budget, fitted_dispatch_length, timed_budget
from stacjax.training.checkpoints import Checkpoints
from stacjax.training.loop import Snapshot, train
from stacjax.training.step import Stepper
from stacjax.training.validation import Validation

TRAINING, VALIDATION = np.arange(20), np.arange(20, 23)
BATCHES = np.random.default_rng(0).choice(TRAINING, (2010, 4))


class Mean:
    def __init__(self, diverges_at=2.0):
        self.diverges_at = diverges_at

    def loss(self, weights, data, examples, keys, progress):
        noisy = data[examples] + 0.1 * jax.vmap(jax.random.normal)(keys)
        loss = (weights["model"]["mean"] - noisy) ** 2
        loss = loss * jnp.where(progress >= self.diverges_at, jnp.nan, 1)
        return loss, {"loss": loss}

    def cpu_batch(self, data):
        return 1

    def errors(self, weights, data, examples):
        return (weights["model"]["mean"] - data[examples])[:, None] ** 2


def stepper(objective=None, validation_target=1.0, **settings):
    data = np.repeat(np.float32([1, validation_target]), [20, 3])
    config = TrainingConfig(learning_rate=0.02, weight_decay=0, **settings)
    weights = {"model": {"mean": np.zeros((), "f")}}
    return Stepper(objective or Mean(), weights, data, config, 0, Devices(2))


def run(
    stepper,
    budget,
    start=None,
    save=lambda _: None,
    log=lambda _: None,
    validation=VALIDATION,
    **more,
):
    start = start or Snapshot.initial(stepper)
    validation = Validation(stepper, validation, 1)
    return train(stepper, BATCHES, validation, budget, start, save, log, **more)


def newest(checkpoints, stepper):
    return checkpoints.load({"all": Snapshot.initial(stepper)})[1]["all"]


def test_takes_exactly_the_steps_asked_for_and_converges():
    end = run(stepper(), Budget(403))
    assert end.step == 403
    assert end.best.weights["model"] == pytest.approx(1, abs=0.05)


def test_keeps_the_best_weights_and_stops_when_validation_stalls():
    rows = []
    end = run(stepper(validation_target=0.3), Budget(2000, stop_early=True), log=rows.append)
    assert end.best.step == min(rows, key=lambda row: row["validation"])["step"]
    assert end.step == end.best.step + 500
    assert end.best.weights["model"] < end.state.average["model"] - 0.1


def test_without_validation_the_last_weights_are_kept():
    end = run(stepper(), Budget(23), validation=VALIDATION[:0])
    assert end.best.step == 23
    assert end.best.weights["model"] == end.state.average["model"]


def test_an_interrupted_run_resumes_to_identical_weights(tmp_path):
    fitter, checkpoints = stepper(), Checkpoints(tmp_path)

    def interrupt(row):
        if row["step"] == 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(fitter, Budget(400), save=lambda s: checkpoints.save(s.step, {"all": s}), log=interrupt)
    saved = newest(checkpoints, fitter)
    assert saved.step == 200
    resumed, unbroken = run(fitter, Budget(400), saved), run(fitter, Budget(400))
    jax.tree.map(np.testing.assert_array_equal, resumed, unbroken)


def test_a_nan_loss_stops_the_run_and_leaves_the_last_good_checkpoint(tmp_path):
    fitter, checkpoints = stepper(Mean(diverges_at=0.6)), Checkpoints(tmp_path)
    with pytest.raises(DivergedError, match="step 200"):
        run(fitter, Budget(400), save=lambda s: checkpoints.save(s.step, {"all": s}))
    saved = newest(checkpoints, fitter)
    assert saved.step == 200
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(saved))


@pytest.mark.parametrize("polls", [3, 52])
def test_a_halt_between_validations_resumes_to_the_same_end_with_other_dispatches(polls):
    """The last halt comes when the best weights are old enough to look like a stall."""
    fitter, budget, answers = stepper(validation_target=0.3), Budget(1000, True), count()
    other = stepper(validation_target=0.3, steps_per_dispatch=4)
    halted = run(fitter, budget, halted=lambda: next(answers) >= polls)
    assert not halted.finished(budget)
    assert halted.step == {3: 20, 52: 200}[polls]
    jax.tree.map(np.testing.assert_array_equal, run(other, budget, halted), run(fitter, budget))


def test_checkpoints_do_not_wait_for_a_validation():
    saved = []
    run(stepper(checkpoint_seconds=0), Budget(400), save=lambda s: saved.append(s.step))
    assert sorted(set(saved)) == list(range(0, 401, 5))


def test_fan_in_slows_only_the_matrices_with_more_inputs():
    class Total(Mean):
        def loss(self, weights, data, examples, keys, progress):
            loss = sum(map(jnp.sum, weights["model"].values())) * data[examples]
            return loss, {"loss": loss}

    shapes = {"bias": (12,), "narrow": (2, 12), "wide": (12, 2)}
    weights = {"model": {name: np.zeros(shape, "f") for name, shape in shapes.items()}}
    fitter = Stepper(Total(), weights, np.ones(23, "f"), TrainingConfig(fan_in=3), 0, Devices(1))
    end = run(fitter, Budget(1), validation=VALIDATION[:0])
    moved = {name: w.mean() for name, w in fitter.unflatten(end.state.weights)["model"].items()}
    assert moved["bias"] == pytest.approx(moved["narrow"]) == pytest.approx(4 * moved["wide"])
    assert moved["wide"] < 0


def test_a_deadline_that_has_passed_still_gives_one_dispatch():
    fitter = stepper()
    validation = Validation(fitter, VALIDATION, 1)
    assert timed_budget(fitter, TRAINING, validation, time.monotonic(), 0) == Budget(5)


def test_default_step_count_follows_the_data():
    few, many = (default_budget(n, TrainingConfig()) for n in (10, 10_000))
    assert (few, many) == (Budget(100, True), Budget(10_000, True))
    assert default_budget(60, TrainingConfig(batch=6, epochs=500)) == Budget(5000, False)


@pytest.mark.parametrize("batch", [4, 50])
def test_each_epoch_holds_every_example_once_in_a_new_order(batch):
    batches, again = (shuffled_batches(TRAINING, batch, seed=0) for _ in range(2))
    epochs = np.concatenate([batches[n] for n in range(200 // batch)]).reshape(10, 20)
    assert (np.sort(epochs) == TRAINING).all()
    assert len(np.unique(epochs, axis=0)) == 10
    np.testing.assert_array_equal(again[3], batches[3])


def test_dispatches_end_where_validations_and_the_run_do(accelerator):
    accelerator()
    fitter = stepper()
    lengths = {(1000, 100): 50, (80, 50): 10, (40, 20): 20, (5000, 125): 42, (10_007, 250): 50}
    assert {k: fitted_dispatch_length(fitter, Budget(k[0], True, k[1])) for k in lengths} == lengths
    fitter.feed.most_examples = 7 * 4
    assert fitted_dispatch_length(fitter, Budget(1000, True, 100)) == 5


def test_the_next_dispatch_is_queued_before_a_validation_is_read():
    fitter, events = stepper(), []
    advance = fitter.advance

    def noted(state, dispatch, total, until):
        events.append(until)
        return advance(state, dispatch, total, until)

    fitter.advance = noted
    run(fitter, Budget(20, interval=10), log=lambda row: events.append(f"row {row['step']}"))
    assert events == ["row 0", 5, 10, 15, "row 10", 20, "row 20"]
