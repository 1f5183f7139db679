"""Files to a `Record`: put in time order, freed of repeats, and averaged to a step."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import psutil
from einops import rearrange
from jaxtyping import Float, Int

from stacjax.data.catalogue import Catalogue
from stacjax.data.config import DataConfig
from stacjax.data.grid import Grid
from stacjax.data.piece import Alignment, Block, Piece
from stacjax.data.record import Record
from stacjax.data.schema import Schema
from stacjax.data.sources import Data, open_sources
from stacjax.data.timeaxis import Step, Times
from stacjax.errors import InputError

_VALUES_A_READ = 2**24
_COPIES_IN_MEMORY = 4
# A mean over part of a day carries the daily cycle. This share still admits February.
_COMPLETE_SHARE = 0.9


class Timeline(NamedTuple):
    """How the files' instants become frames."""

    stored: Times
    frame_of: Int[np.ndarray, " stored"]
    """Negative for an instant that is not read."""
    frames: Times


def read_record(
    data: Data,
    variables: Sequence[str] | None = None,
    every: str | None = None,
    config: DataConfig | None = None,
    *,
    like: Schema | None = None,
    last: int | None = None,
) -> Record:
    """Read data for training, or, given `like`, in a trained model's order.

    `last` reads only that many frames from the end.
    """
    config = config or DataConfig()
    with open_sources(data) as sources:
        catalogue = Catalogue(sources, config.coarsen_to)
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
        timeline, notes = _timeline(pieces, every)
        step = _step(timeline.frames, first, catalogue.name, like)
        if last and (skipped := len(timeline.frames) - last) > 0:
            frames = Times(timeline.frames.values[skipped:])
            timeline = timeline._replace(frame_of=timeline.frame_of - skipped, frames=frames)
        ticks = timeline.frames.ticks(step)
        schema = Schema(expected, grid, step)
        values = _allocate(schema, pieces, len(timeline.frames), catalogue.name)
        for variable, channels in schema.channel_slices():
            _fill(values[..., channels], aligned[variable.name], timeline)
            if np.isnan(values[..., channels]).all((0, 1, 2, 3)).any():
                raise InputError(
                    f"{variable.name} in {catalogue.name} is missing everywhere in the frames "
                    "needed. Name the variables to use with --variables, or give other data."
                )
        # A trained model carries its own static fields.
        static = _static(catalogue, () if like else config.static, grid)
        origins = {name: aligned[name][0] for name in catalogue.changing if name in aligned}
        for origin in origins.values():
            origin.template  # noqa: B018 (read while the files are open)
        attrs = {k: str(v) for k, v in sources[0].dataset.attrs.items() if k in ("title", "source")}
    if len(gaps := np.flatnonzero(np.diff(ticks) > 1)):
        notes.append(
            f"The time axis has {len(gaps)} gap(s), the first after "
            f"{timeline.frames.label(int(gaps[0]))}; no window crosses one."
        )
    return Record(
        catalogue.name, schema, values, timeline.frames, ticks, static, origins, attrs, tuple(notes)
    )


def _timeline(pieces: list[Piece], every: str | None) -> tuple[Timeline, list[str]]:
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
    if every is None:
        return Timeline(stored, np.arange(len(stored)), stored), []
    periods, period_of = stored.bins(every)
    counts = np.bincount(period_of)
    complete = counts >= _least(counts)
    frame_of = np.where(complete, np.cumsum(complete) - 1, -1)[period_of]
    notes = []
    if not complete.all():
        notes.append(
            f"Left out {np.sum(~complete)} period(s) of {every} that the data covers only in part, "
            f"the first being {periods.label(int(complete.argmin()))}."
        )
    return Timeline(stored, frame_of, Times(periods.values[complete])), notes


def _least(counts: np.ndarray) -> float:
    """The instants that a frame needs, given how many each frame has."""
    some = counts[counts > 0]
    return _COMPLETE_SHARE * float(np.quantile(some, 0.5, method="higher")) if some.size else 1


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


def _allocate(schema: Schema, pieces: list[Piece], frames: int, name: str) -> Block:
    channels = sum(variable.channels for variable in schema.variables)
    shape = (pieces[0].trajectories, frames, *schema.grid.shape, channels)
    dtype = np.result_type(*{piece.dtype for piece in pieces})
    size, limit = (
        math.prod(shape) * dtype.itemsize,
        psutil.virtual_memory().total / _COPIES_IN_MEMORY,
    )
    if size > limit:
        raise InputError(
            f"{name} would take {size / 1e9:.1f} GB, and the limit is {limit / 1e9:.1f} GB, "
            "a quarter of this machine's memory. Use --every, --data.coarsen-to, or fewer "
            "variables or files."
        )
    return np.zeros(shape, dtype)


def _fill(out: Block, alignments: list[Alignment], timeline: Timeline) -> None:
    """Average one variable's instants into the frames of `out`, reading a block at a time."""
    most = np.bincount(timeline.frame_of[timeline.frame_of >= 0]).max()
    cell_counts = np.zeros(out.shape, np.min_scalar_type(most))
    frame_counts = np.zeros(out.shape[:2], int)
    first_seen: dict[int, tuple[Alignment, int]] = {}
    for alignment in alignments:
        piece = alignment.piece
        instants = np.searchsorted(timeline.stored.numbers, piece.times.numbers)
        wanted = np.flatnonzero(timeline.frame_of[instants] >= 0)
        length = max(1, _VALUES_A_READ * len(instants) // piece.array.size)
        for start in range(wanted[0], wanted[-1] + 1, length) if len(wanted) else ():
            block = alignment.read(slice(start, start + length))
            for offset, instant in enumerate(instants[start : start + length].tolist()):
                frame, values = timeline.frame_of[instant], block[:, offset]
                if frame < 0:
                    continue
                if instant in first_seen:
                    _check_repeat(*first_seen[instant], piece, values)
                    continue
                first_seen[instant] = alignment, start + offset
                known = ~np.isnan(values)
                cell_counts[:, frame] += known
                frame_counts[:, frame] += known.any((1, 2, 3))
                # A running mean keeps its digits where a float32 sum would not.
                change = np.where(known, values - out[:, frame], 0)
                out[:, frame] += change / np.maximum(cell_counts[:, frame], 1)
    out[cell_counts == 0] = np.nan
    out[frame_counts < _least(frame_counts)] = np.nan


def _check_repeat(earlier: Alignment, index: int, piece: Piece, values: np.ndarray) -> None:
    before = earlier.read(slice(index, index + 1))[:, 0]
    # Files packed with different scales agree only to within their packing.
    slack = sum(abs(p.array.encoding.get("scale_factor", 0)) for p in (earlier.piece, piece))
    if not np.allclose(before, values, rtol=1e-6, atol=slack, equal_nan=True):
        raise InputError(
            f"{earlier.piece.source} and {piece.source} hold different values of "
            f"{piece.array.name} for {earlier.piece.times.label(index)}. Keep only one of them, "
            "or join separate runs along a dimension named trajectory."
        )


def _static(
    catalogue: Catalogue, names: Sequence[str], grid: Grid
) -> Float[np.ndarray, "rows cols fields"]:
    fields = [np.zeros((*grid.shape, 0))]
    for piece in map(catalogue.static_piece, names):
        values = piece.aligned(piece.describe(False), grid).read(slice(None))
        fields.append(rearrange(values, "n t r c v -> r c (n t v)"))
    return np.concatenate(fields, -1)
