"""What the training step asks of hardware that is not here. It shows nothing of speed or memory."""

import re
from copy import copy
from dataclasses import replace

import jax
import numpy as np
import pytest

import stacjax
from stacjax.fields.feeds import Stream, Strips
from stacjax.parallel.devices import Devices
from stacjax.runs.config import Task
from stacjax.tables.methods.ensemble import ensemble_stepper, training_data
from stacjax.tables.series import TrainingSeries
from stacjax.training.step import Stepper
from tests.helpers import trainer_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def steppers(waves, settings):
    """At patch 1, the token grid is large enough for the FFT."""
    config, data = settings["config"], waves(rows=25, cols=40)
    fine = replace(config, model=replace(config.model, patch=1))
    table = stacjax.TableConfig()
    network = stacjax.STNN(table.model, 9, 5)
    members = training_data(
        [TrainingSeries.of(stacjax.simulate_lorenz(systems=3).values)], network, True
    )
    trainer = trainer_for(data, Task(history=3, horizon=4), config, Devices(4))

    def fed_by(feed):
        stepper = copy(trainer.stepper)
        stepper.feed = feed(trainer.data.anomalies, 7, trainer.devices)
        return stepper

    return {
        "stac": trainer.stepper,
        "stac_in_strips": fed_by(Strips),
        "stac_streamed": fed_by(Stream),
        "stac_by_fft": trainer_for(data, Task(history=3, horizon=4), fine, Devices(4)).stepper,
        "stnn": ensemble_stepper(network, members, table, 0, Devices(4)),
    }


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(
    "model", ["stac", "stac_by_fft", "stac_in_strips", "stac_streamed", "stnn"]
)
def test_the_step_lowers_with_one_all_reduce_and_never_waits_for_the_host(
    steppers, model, platform, accelerator
):
    old = steppers[model]
    state = old.devices.replicate(old.initial_state())
    accelerator()
    objective, weights = old.objective, old.unflatten(old.initial_state().weights)
    if model != "stnn":
        objective = replace(objective, model=objective.model.clone(dtype="bfloat16"))
    stepper = Stepper(objective, weights, old.data, old.config, 0, old.devices, old.feed)
    dispatch = stepper.send(np.ones((3, old.config.batch), int))
    traced = jax.jit(lambda *inputs: stepper.advance(*inputs, 9)).trace(state, dispatch)
    text = traced.lower(lowering_platforms=(platform,)).as_text()

    assert ("bf16" in text, "stablehlo.fft" in text) == (model != "stnn", model == "stac_by_fft")
    assert not re.findall(r"[<x]f64>|all_gather|collective_|reduce_scatter", text)
    assert text.count("stablehlo.all_to_all") == (model == "stac_in_strips")
    # Every optimiser's gradient, and the few numbers of the log, travel together.
    (length,) = re.findall(r"(?s)stablehlo\.all_reduce.*?: \(tensor<(\d+)xf32>\)", text)
    assert text.count("stablehlo.all_reduce") == 1
    assert 0 < int(length) - sum(leaf.size for leaf in jax.tree.leaves(weights)) < 10
    # A callback would wait, and so would a branch or a loop of unknown length.
    assert not re.findall(r"callback|infeed|outfeed|stablehlo\.(?:send|recv|case|if)\b", text)
    assert "scan[" in str(traced.jaxpr)
    assert "while[" not in str(traced.jaxpr)


@pytest.mark.parametrize("model", ["stac", "stnn"])
def test_every_float32_product_asks_for_full_precision(steppers, model, accelerator):
    old = steppers[model]
    state = old.devices.replicate(old.initial_state())
    accelerator()
    weights = old.unflatten(old.initial_state().weights)
    stepper = Stepper(old.objective, weights, old.data, old.config, 0, old.devices, old.feed)
    dispatch = stepper.send(np.ones((3, old.config.batch), int))
    traced = jax.jit(lambda *inputs: stepper.advance(*inputs, 9)).trace(state, dispatch)
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert not [line for line in products if line.count("HIGHEST") != 2]
