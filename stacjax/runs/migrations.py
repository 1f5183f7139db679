"""Run folders of earlier formats, as today's. Only what is read is changed, never the files.

A new format raises `FORMAT_VERSION`, adds its step here, and adds a run to tests/runs/saved_runs.
"""

import msgspec

from stacjax.training.budget import Budget

FORMAT_VERSION = 2


def migrate(manifest: dict, log: list[dict], step: int) -> dict:
    """The fields of `config.json` in today's format, given the log and the newest saved step."""
    if manifest["format_version"] == 1:
        budget = msgspec.convert(manifest.get("budget"), Budget)
        manifest = manifest | {"format_version": 2, "finished_at": _finished_at(budget, log, step)}
    return manifest


def _finished_at(budget: Budget, log: list[dict], step: int) -> int | None:
    """Format 1 did not record the end of training, but the log shows when validation stalled."""
    validated = [row for row in log if "validation" in row and row["step"] <= step]
    best = min(validated, key=lambda row: row["validation"])["step"] if validated else step
    return step if budget.is_spent(step, best) else None
