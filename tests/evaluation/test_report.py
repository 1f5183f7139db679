import pytest

from stacjax.evaluation.report import _verdict


@pytest.mark.parametrize(
    ("ours", "words"), [(1.0, "50.0% below"), (2.001, "level with"), (2.5, "25.0% above")]
)
def test_verdict_is_against_the_best_baseline_whichever_way_it_goes(ours, words):
    verdict = _verdict({"stac": ours, "linear": 3.0, "persistence": 2.0}, "K")
    assert f"{words} the best baseline, which is persistence" in verdict
