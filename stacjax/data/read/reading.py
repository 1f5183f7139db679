"""Files to a `Record`: put in time order, freed of repeats, and averaged to a step."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from einops import rearrange
from jaxtyping import Float

from stacjax.data.config import DataConfig
from stacjax.data.grid import Grid
from stacjax.data.read.alignment import AlignedVariable, align
from stacjax.data.read.averaging import fill
from stacjax.data.read.resampling import plan_resampling
from stacjax.data.read.sources import Data, open_sources
from stacjax.data.read.variables import FileVariable, VariableIndex
from stacjax.data.record import Record
from stacjax.data.schema import Schema, Variable
from stacjax.data.store import allocate
from stacjax.data.timeaxis import Step, Times
from stacjax.data.units import Conversion
from stacjax.errors import InputError
from stacjax.parallel import hosts

_KEPT_ATTRS = ("title", "source")


def read_record(
    data: Data,
    variables: Sequence[str] | None = None,
    every: str | None = None,
    config: DataConfig | None = None,
    *,
    like: Schema | None = None,
    last: int | None = None,
    check: Callable[[int], None] | None = None,
    share: bool = False,
) -> Record:
    """Read data for training, or, given `like`, in a trained model's order and units.

    `last` reads only that many frames from the end. `check` is given the number of values in a
    frame before any is read. With `share`, each host reads a part and passes it to the others.
    """
    config = config or DataConfig()
    if like:  # The span was for training, and a trained model carries its own static fields.
        config = replace(config, start=None, end=None, static=())
        variables = [variable.name for variable in like.variables]
    with open_sources(data, config.axes) as sources:
        # Match the files to one set of variables, on one grid.
        index = VariableIndex(sources, config, variables)
        index.require_dynamic(variables or ())
        expected = like.variables if like else index.choose(variables, config)
        first = index.dynamic[expected[0].name][0]
        grid = like.grid if like else first.grid.ordered()
        aligned = {v.name: align(index.dynamic[v.name], v, grid) for v in expected}
        files = [file for name in aligned for file in index.dynamic[name]]

        # Lay out the time axis.
        resampling, notes = plan_resampling(files, every, config.start, config.end)
        schema = Schema(expected, grid, _step(resampling.frames, first, index.name, like))
        if last:
            resampling = resampling.only(slice(-last, None))
        times = resampling.frames
        step_numbers = times.ticks(schema.step)

        # Read the values.
        shape = (first.trajectories * len(times), *grid.shape, sum(v.channels for v in expected))
        if check:
            check(math.prod(shape[1:]))
        frames = allocate(shape, np.result_type(*{file.dtype for file in files}), index.name)
        if share:
            stored = zlib.crc32(resampling.stored.numbers.tobytes())
            hosts.require_same("data", f"{shape} {stored} {zlib.crc32(repr(schema).encode())}")
        by_channels = [(aligned[v.name], channels) for v, channels in schema.channel_slices()]
        fill(frames, by_channels, resampling, share)

        outputs = {variable.name for variable in expected if variable.forecast}
        record = Record(
            name=index.name,
            schema=schema,
            frames=frames,
            times=times,
            step_numbers=step_numbers,
            static=_static(index, config.static, grid),
            templates={n: aligned[n][0].template() for n in index.dynamic if n in outputs},
            attrs={k: str(v) for k, v in sources[0].dataset.attrs.items() if k in _KEPT_ATTRS},
            notes=(*_unit_notes(expected, aligned), *notes, *_gap_notes(times, step_numbers)),
        )
    _require_values(record)
    return record


def _step(frames: Times, first: FileVariable, name: str, like: Schema | None) -> Step:
    if len(frames) == 1:
        if like is None:
            raise InputError(f"{name} has a single frame. Training needs a series: give more data.")
        return like.step
    step = frames.step()
    if step.unit == "plain":
        step = replace(step, plain_unit=str(first.array[first.time].attrs.get("units", "")))
    if like and not step.matches(like.step):
        raise InputError(
            f"{name} has a step of {step}, but the model was trained on a step of {like.step}. "
            "Resample it first."
        )
    return like.step if like else step


def _static(
    index: VariableIndex, names: Sequence[str], grid: Grid
) -> Float[np.ndarray, "rows cols fields"]:
    fields = [np.zeros((*grid.shape, 0))]
    for file in map(index.static_field, names):
        (aligned,) = align([file], file.describe(forecast=False), grid)
        fields.append(rearrange(aligned.read(), "n t r c v -> r c (n t v)"))
    return np.concatenate(fields, -1)


def _unit_notes(
    variables: Sequence[Variable], aligned: dict[str, list[AlignedVariable]]
) -> list[str]:
    notes = []
    for variable in variables:
        converted = [a.file for a in aligned[variable.name] if a.conversion != Conversion()]
        if converted:
            more = f" and {len(converted) - 1} more" if len(converted) > 1 else ""
            units = " and ".join(dict.fromkeys(file.units for file in converted))
            notes.append(f"Converted {converted[0]}{more} from {units} to {variable.units}.")
    return notes


def _gap_notes(times: Times, step_numbers: np.ndarray) -> list[str]:
    if not len(gaps := np.flatnonzero(np.diff(step_numbers) > 1)):
        return []
    return [
        f"The time axis has {len(gaps)} gap(s), the first after {times.label(int(gaps[0]))}; "
        "no window crosses one."
    ]


def _require_values(record: Record) -> None:
    for variable, channels in record.schema.channel_slices():
        if np.isnan(record.extremes[0, :, channels]).all(0).any():
            raise InputError(
                f"{variable.name} in {record.name} is missing everywhere in the frames "
                "needed. Name the variables to use with --variables, or give other data."
            )
