import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from experiments.speed.cases import CASES
from experiments.speed.timing import MismatchError, compare, differences_from_first


@pytest.mark.slow
def test_rows_are_written_without_pytorch(python, tmp_path):
    options = "--cases small --tasks forecast --contenders stacjax --repeats 2 --json"
    result = python("-m", "experiments.throughput", *options.split(), tmp_path / "rows.json")
    assert result.returncode == 0, result.stderr
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    labels = [row[key] for key in ("case", "task", "precision", "contender")]
    assert labels == ["small", "forecast", "float32", "stacjax"]
    assert 0 < row["slowest_samples_per_s"] <= row["samples_per_s"] <= row["fastest_samples_per_s"]
    assert row["compile_s"] >= 0
    assert row["device"].endswith("x cpu")


@pytest.mark.slow
def test_a_case_that_fails_loses_none_of_those_compiled_with_it():
    tiny = replace(CASES["small"], grid=(8, 8)).with_model(width=12, fourier_layers=1)
    tiny = tiny.with_training(precision="float32")
    rows = compare({"bad": replace(tiny, channels=-1), "good": tiny}, ["stacjax"], ["forecast"], 1)
    assert next(rows)["case"] == "good"
    with pytest.raises(ValueError, match="negative dimensions"):
        next(rows)


@pytest.mark.parametrize("second", [1.001, np.nan])
def test_a_contender_with_another_loss_is_not_timed(second):
    work = SimpleNamespace(case=CASES["small"].with_training(precision="float32"), platform="cpu")
    losses = {"stacjax": np.array([2.0, 1.0]), "rival": np.array([2.0, second])}
    with pytest.raises(MismatchError, match="rival differs"):
        differences_from_first(losses, work, "train")
