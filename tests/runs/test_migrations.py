import pytest

from stacjax.runs.migrations import FORMAT_VERSION, migrate


def log_with_best_at(best):
    return [{"step": step, "validation": abs(step - best)} for step in range(0, 801, 100)]


@pytest.mark.parametrize(
    ("stop_early", "log", "saved_step", "finished_at"),
    [
        (False, [], 800, 800),
        (True, log_with_best_at(100), 300, 300),
        (False, log_with_best_at(100), 300, None),
        (True, log_with_best_at(200), 300, None),
        (True, log_with_best_at(100), 200, None),  # The log ran ahead of the last checkpoint.
        (True, [{"step": 0}, {"step": 300}], 300, None),  # No validation, so no stall.
        (True, [], 0, None),
    ],
)
def test_format_1_finished_at_its_last_step_or_where_validation_stalled(
    stop_early, log, saved_step, finished_at
):
    old = {"format_version": 1, "budget": {"steps": 800, "stop_early": stop_early}}
    new = migrate(old, log, saved_step)
    assert new == old | {"format_version": FORMAT_VERSION, "finished_at": finished_at}
