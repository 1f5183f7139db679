"""What was inferred from the data, in words, before anything compiles."""

import numpy as np

from stacjax.data.record import Record
from stacjax.data.splits import Part
from stacjax.data.statistics import Statistics
from stacjax.fields.feeds import Stream
from stacjax.fields.trainer import Trainer


def summarise(trainer: Trainer) -> str:
    """One line for each thing that a user should check, then a note for each thing left out."""
    return "\n".join(_facts(trainer) + _notes(trainer))


def _facts(trainer: Trainer) -> list[str]:
    record, parts, statistics = trainer.data.record, trainer.data.parts, trainer.data.statistics
    task, config, network, devices = trainer.task, trainer.config, trainer.network, trainer.devices
    grid, patch, segment = record.schema.grid, trainer.patch, trainer.segment
    training = config.training.settled()
    geometry = {str(grid): True, "area weights": grid.spherical, "longitude wraps": network.wrap}
    step = f"{record.schema.step} (means)" if task.every else record.schema.step
    lines = {
        "Data": record.title,
        "Variables": "; ".join(_variables(record, statistics)),
        "Grid": _those_that_hold(geometry),
        "Step": f"{step}, {len(record.times)} frames",
        "Trajectories": record.trajectory_dim
        and f"{record.trajectories}, along {record.trajectory_dim}",
        "Storage": trainer.feed is Stream and "not kept on the devices, but read window by window",
        "Static": ", ".join(config.data.static),
        "Windows": f"{task.history} frames to {task.horizon}",
        "Training": _part(record, parts.train),
        "Validation": _part(record, parts.validation),
        "Test": _part(record, parts.test),
        "Climatology": statistics.scaler.describe(),
        "Model": f"STAC, width {config.model.width}, patch {patch}, segments of {segment} frames",
        "Devices": f"{devices}, {np.dtype(network.dtype)}, batch {training.batch}, "
        f"learning rate {training.learning_rate:g}",
    }
    return [f"{name:<13}{text}" for name, text in lines.items() if text]


def _notes(trainer: Trainer) -> list[str]:
    record, parts, statistics = trainer.data.record, trainer.data.parts, trainer.data.statistics
    batch, devices = trainer.config.training.settled().batch, trainer.devices
    notes = list(record.notes)
    if empty := np.sum(~record.usable):
        notes.append(f"{empty} frame(s) are empty or incomplete; their windows are skipped.")
    if missing := np.isnan(statistics.baseline_scaler.coefficients[0]).any(-1).sum():
        notes.append(
            f"{missing} cell(s) have no training value: unscored, and missing in forecasts."
        )
    if not len(parts.validation.windows):
        notes.append("There is no validation window, so the last weights are kept, not the best.")
    if not len(parts.test.windows):
        notes.append("There is no test window, so there will be no scores.")
    if spare := -batch % len(devices):
        notes.append(
            f"The batch of {batch} is padded with {spare} example(s) of no weight, to divide among "
            f"{len(devices)} devices. --training.batch {batch + spare} would use them all."
        )
    return notes


def _variables(record: Record, statistics: Statistics) -> list[str]:
    described = []
    for variable, channels in record.schema.channel_slices():
        low, high = statistics.bounds[0, channels].min(), statistics.bounds[1, channels].max()
        facts = {
            variable.units or "no units": True,
            **{f"{len(each)} of {dim} as channels": True for dim, each in variable.levels.items()},
            f"at least {low:g}": low > -np.inf,
            f"at most {high:g}": high < np.inf,
            "input only": not variable.forecast,
        }
        described.append(f"{variable.name} ({_those_that_hold(facts)})")
    return described


def _those_that_hold(facts: dict[str, bool]) -> str:
    return ", ".join(fact for fact, holds in facts.items() if holds)


def _part(record: Record, part: Part) -> str:
    if not part.frames.any():
        return "none"
    times, trajectories = np.flatnonzero(part.frames.any(0)).tolist(), part.frames.any(1)
    where = f"{record.times.label(times[0])} to {record.times.label(times[-1])}"
    if not trajectories.all():
        where = f"{trajectories.sum()} trajectories"
    return f"{where}, {part.frames.sum()} frames, {len(part.windows)} windows"
