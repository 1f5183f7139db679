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
from stacjax.data.piece import Piece
from stacjax.data.read.averaging import Timeline, fill, least_instants
from stacjax.data.read.catalogue import Catalogue
from stacjax.data.read.selection import in_span
from stacjax.data.read.sources import Data, open_sources
from stacjax.data.record import Record
from stacjax.data.schema import Schema
from stacjax.data.store import allocate
from stacjax.data.timeaxis import Step, Times
from stacjax.errors import InputError
from stacjax.parallel import hosts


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
    """Read data for training, or, given `like`, in a trained model's order.

    `last` reads only that many frames from the end. `check` is given the number of values in a
    frame before any is read. With `share`, each host reads a part and passes it to the others.
    """
    config = config or DataConfig()
    with open_sources(data, config.axes) as sources:
        catalogue = Catalogue(
            sources, config, [v.name for v in like.variables] if like else variables
        )
        if like:
            expected = like.variables
            catalogue.choose([variable.name for variable in expected], ())
        else:
            outputs = catalogue.choose(variables, config.inputs + config.static)
            if not outputs:
                raise InputError("No variable is left to forecast. Name one with --variables.")
            names = catalogue.choose([*outputs, *config.inputs], ())
            expected = tuple(catalogue.changing[n][0].describe(n in outputs) for n in names)
        first = catalogue.changing[expected[0].name][0]
        grid = like.grid if like else first.grid.ordered()
        aligned = {
            v.name: [piece.aligned(v, grid) for piece in catalogue.changing[v.name]]
            for v in expected
        }
        pieces = [alignment.piece for each in aligned.values() for alignment in each]
        timeline, notes = _timeline(
            pieces, every, *((None, None) if like else (config.start, config.end))
        )
        step = _step(timeline.frames, first, catalogue.name, like)
        if last and (skipped := len(timeline.frames) - last) > 0:
            kept = Times(timeline.frames.values[skipped:])
            timeline = timeline._replace(frame_of=timeline.frame_of - skipped, frames=kept)
        ticks = timeline.frames.ticks(step)
        schema = Schema(expected, grid, step)
        shape = (first.trajectories * len(ticks), *grid.shape, sum(v.channels for v in expected))
        if check:
            check(math.prod(shape[1:]))
        frames = allocate(shape, np.result_type(*{p.dtype for p in pieces}), catalogue.name)
        if share:
            times = zlib.crc32(timeline.stored.numbers.tobytes())
            hosts.require_same("data", f"{shape} {times} {zlib.crc32(repr(schema).encode())}")
        variables_read = [(aligned[v.name], where) for v, where in schema.channel_slices()]
        fill(frames, variables_read, timeline, share)
        # A trained model carries its own static fields.
        static = _static(catalogue, () if like else config.static, grid)
        origins = {name: aligned[name][0] for name in catalogue.changing if name in aligned}
        for origin in origins.values():
            origin.template, origin.members  # noqa: B018 (read while the files are open)
        attrs = {k: str(v) for k, v in sources[0].dataset.attrs.items() if k in ("title", "source")}
    if len(gaps := np.flatnonzero(np.diff(ticks) > 1)):
        notes.append(
            f"The time axis has {len(gaps)} gap(s), the first after "
            f"{timeline.frames.label(int(gaps[0]))}; no window crosses one."
        )
    record = Record(
        catalogue.name, schema, frames, timeline.frames, ticks, static, origins, attrs, tuple(notes)
    )
    for variable, channels in schema.channel_slices():
        if np.isnan(record.extremes[0, :, channels]).all(0).any():
            raise InputError(
                f"{variable.name} in {catalogue.name} is missing everywhere in the frames "
                "needed. Name the variables to use with --variables, or give other data."
            )
    return record


def _timeline(
    pieces: list[Piece], every: str | None, start: str | None, end: str | None
) -> tuple[Timeline, list[str]]:
    first = pieces[0]
    for piece in pieces:
        kinds = [(p.times.calendar, p.times.values.dtype.kind == "O") for p in (first, piece)]
        members = [p.trajectory and p.array[p.trajectory].values.tolist() for p in (first, piece)]
        if kinds[0] != kinds[1] or members[0] != members[1]:
            raise InputError(
                f"{first.array.name} in {first.source} and {piece.array.name} in {piece.source} "
                "differ in their calendar or their members. Make them alike first."
            )
    joined = np.concatenate([piece.times.values for piece in pieces])
    stored = Times(joined[np.unique(Times(joined).numbers, return_index=True)[1]])
    span, frame_of = in_span(stored, start, end), np.full(len(stored), -1)
    notes: list[str] = []
    if not len(chosen := Times(stored.values[span])):
        raise InputError(
            f"The data runs from {stored.label(0)} to {stored.label(-1)}, and has no time from "
            "--data.start to --data.end."
        )
    if every is None:
        frame_of[span] = np.arange(len(chosen))
        return Timeline(stored, frame_of, chosen), notes
    periods, period_of = chosen.bins(every)
    counts = np.bincount(period_of)
    complete = counts >= least_instants(counts)
    frame_of[span] = np.where(complete, np.cumsum(complete) - 1, -1)[period_of]
    if not complete.all():
        notes.append(
            f"Left out {np.sum(~complete)} period(s) of {every} that the data covers only in part, "
            f"the first being {periods.label(int(complete.argmin()))}."
        )
    return Timeline(stored, frame_of, Times(periods.values[complete])), notes


def _step(frames: Times, first: Piece, name: str, like: Schema | None) -> Step:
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
    catalogue: Catalogue, names: Sequence[str], grid: Grid
) -> Float[np.ndarray, "rows cols fields"]:
    fields = [np.zeros((*grid.shape, 0))]
    for piece in map(catalogue.static_piece, names):
        values = piece.aligned(piece.describe(False), grid).read(slice(None))
        fields.append(rearrange(values, "n t r c v -> r c (n t v)"))
    return np.concatenate(fields, -1)
