"""What was inferred from the data, in words, before anything compiles."""

import numpy as np

from stacjax.data.record import Record
from stacjax.data.splits import Part
from stacjax.data.statistics import Statistics
from stacjax.fields.trainer import Trainer


def summarise(trainer: Trainer) -> str:
    """One line for each thing that a user should check, then a note for each thing left out."""
    record, parts, statistics = trainer.record, trainer.parts, trainer.statistics
    task, config, network, devices = trainer.task, trainer.config, trainer.network, trainer.devices
    grid, (patch, segment) = record.schema.grid, trainer.layout
    training = config.training.settled()
    geometry = ", area weights" * grid.spherical + ", longitude wraps" * network.wrap
    lines = {
        "Data": record.title,
        "Variables": "; ".join(_variables(record, statistics)),
        "Grid": f"{grid}{geometry}",
        "Step": f"{record.schema.step}{' (means)' * bool(task.every)}, {len(record.times)} frames",
        "Trajectories": record.trajectory_dim
        and f"{record.trajectories}, along {record.trajectory_dim}",
        "Storage": not trainer.resident and "not kept on the devices, but read window by window",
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
    notes = list(record.notes)
    if empty := np.sum(~record.usable):
        notes.append(f"{empty} frame(s) are empty or incomplete; their windows are skipped.")
    if missing := np.isnan(statistics.normal.coefficients[0]).any(-1).sum():
        notes.append(
            f"{missing} cell(s) have no training value: unscored, and missing in forecasts."
        )
    if not len(parts.validation.windows):
        notes.append("There is no validation window, so the last weights are kept, not the best.")
    if not len(parts.test.windows):
        notes.append("There is no test window, so there will be no scores.")
    if spare := -training.batch % len(devices):
        batch = training.batch
        notes.append(
            f"The batch of {batch} is padded with {spare} example(s) of no weight, to divide among "
            f"{len(devices)} devices. --training.batch {batch + spare} would use them all."
        )
    return "\n".join([f"{name:<13}{text}" for name, text in lines.items() if text] + notes)


def _variables(record: Record, statistics: Statistics) -> list[str]:
    described = []
    for variable, channels in record.schema.channel_slices():
        facts = [variable.units or "no units"]
        facts += [f"{len(labels)} of {dim} as channels" for dim, labels in variable.levels.items()]
        low, high = statistics.bounds[0, channels].min(), statistics.bounds[1, channels].max()
        facts += [f"at least {low:g}"] * bool(low > -np.inf) + [f"at most {high:g}"] * bool(
            high < np.inf
        )
        facts += ["input only"] * (not variable.forecast)
        described.append(f"{variable.name} ({', '.join(facts)})")
    return described


def _part(record: Record, part: Part) -> str:
    if not part.frames.any():
        return "none"
    times, trajectories = np.flatnonzero(part.frames.any(0)).tolist(), part.frames.any(1)
    where = f"{record.times.label(times[0])} to {record.times.label(times[-1])}"
    if not trajectories.all():
        where = f"{trajectories.sum()} trajectories"
    return f"{where}, {part.frames.sum()} frames, {len(part.windows)} windows"
