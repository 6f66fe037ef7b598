"""Fills a window with the next records of several units.

Invariant: what a window holds depends only on the units it draws on, their progress and its size.
Records are weighed one by one, so the way that bytes arrive makes no difference.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.line_reader.cuts import Cuts
from beam_textstream.line_reader.steps import Step, steps
from beam_textstream.line_reader.units import Piece
from beam_textstream.line_reader.work import FilePosition, UnitRange
from beam_textstream.storage.pool import map_ahead

# These three shape the shuffled order, so a change to one needs a new version of the state.
LANES = 32
_RECORD_BYTES = 64  # What a record weighs beside its own bytes, as an object.
_UNIT_BYTES = 16 * 1024  # What the end of a unit weighs, and a fault.


class ChunkReader:
    """One unit, read a little at a time."""

    def __init__(self, piece: Piece, progress: FilePosition | None, cuts: Cuts, context: Context):
        self.piece = piece
        self.is_done = False
        self._progress = progress
        self._steps = _steps(piece, progress, cuts, context)
        self._held: Step | None = None

    @property
    def unit_range(self) -> UnitRange:
        """What it has left."""
        return UnitRange(range(self.piece.unit, self.piece.unit + 1), self._progress)

    def take(self, room: int) -> tuple[list[Step], int]:
        """Takes records while there is room. Returns them, and the room that is left."""
        taken: list[Step] = []
        while room > 0 and not self.is_done:
            step = self._held or next(self._steps, None)
            if step is None or step.ends_range:
                self.close()
                return [*taken, step] if step else taken, room - _UNIT_BYTES
            head, self._held = step.split(_fitting(step, room))
            taken.append(head or step)
            room -= _weight(taken[-1])
        self._progress = taken[-1].after(taken[-1].records - 1)
        return taken, room

    def close(self) -> None:
        self.is_done = True
        self._steps.close()


class Filled(NamedTuple):
    steps: list[Step]
    drawn: int  # How many lanes were drawn.
    unfinished: list[ChunkReader]


def fill(
    lanes: Iterator[ChunkReader], size: int, threads: int, is_slow: Callable[[ChunkReader], bool]
) -> Filled:
    """Gives each of `LANES` lanes an equal room. One that ends leaves its room to the next."""
    taken: list[Step] = []
    drawn, unfinished = 0, list[ChunkReader]()
    rooms = [-(-size // LANES)] * LANES
    while rooms:
        active = list(islice(lanes, len(rooms)))
        drawn += len(active)
        if not active:  # There are no more, so those that are open share the room.
            if not unfinished:
                break
            active, unfinished = unfinished, []
            rooms = [-(-sum(rooms) // len(active))] * len(active)
        turns, rooms = zip(active, rooms, strict=False), rooms[len(active) :]
        results = map_ahead(lambda t: t[0].take(t[1]), turns, threads, lambda t: is_slow(t[0]))
        for (some, room), lane in zip(results, active, strict=True):
            taken += some
            if not lane.is_done:
                unfinished.append(lane)
            elif room > 0:
                rooms.append(room)
    return Filled(taken, drawn, unfinished)


def context_for_lanes(context: Context) -> Context:
    """Lanes read side by side, and their read-ahead would take many times a window's memory."""
    context = context.with_options(dead_letters=True)
    context.storage = context.storage.without_read_ahead()
    return context


def _steps(
    piece: Piece, progress: FilePosition | None, cuts: Cuts, context: Context
) -> Generator[Step, None, None]:
    if range_ := cuts.range_of(piece, is_resumed=progress is not None):
        yield from steps([(piece.file, range_)], progress, context)


def _weight(step: Step) -> int:
    content = step.batch.content
    if isinstance(content, Fault):
        return _UNIT_BYTES
    return len(content.data) + _RECORD_BYTES * content.records


def _fitting(step: Step, room: int) -> int:
    """Returns how many records start within the room, which is at least one."""
    content = step.batch.content
    if isinstance(content, Fault) or _weight(step) <= room:
        return step.records
    before = content.bounds().starts + _RECORD_BYTES * np.arange(content.records)
    return int(np.searchsorted(before, room))
