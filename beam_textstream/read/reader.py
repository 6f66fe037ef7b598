"""Reads a sequence of parts as batches of whole records.

Invariants:
- A record belongs to the stretch that holds its first byte. So does a problem that every reader
  would meet at the same offset: a line too long, an open quote, a truncated stream.
- Any other problem is told by whichever reader meets it, and ends that file for that reader.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, tee
from typing import NamedTuple

from beam_textstream.compression.detect import CODECS
from beam_textstream.context import Context
from beam_textstream.cursor import Cursor
from beam_textstream.errors import Fault, Truncated
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Cutter, Mark, Overlong, Unfinished
from beam_textstream.options import Options
from beam_textstream.plan import decoding
from beam_textstream.plan.layout import SAMPLE_BYTES, layout_of, ordinary_layout, sniff
from beam_textstream.plan.model import (
    BLOCK_BYTES,
    AccessPoint,
    Batch,
    File,
    Layout,
    Part,
    Position,
)
from beam_textstream.read import problems
from beam_textstream.read.approach import approach, stored_stop
from beam_textstream.read.problems import Problem
from beam_textstream.storage.readahead import Extent, ReadAhead

_NO_STOP = Position(2**63)


class Step(NamedTuple):
    """One output, and how far it takes the reader."""

    part: int
    item: Batch | Problem
    start: int | None  # The offset that decides whose it is. None: whoever has any of the part.
    end: int | None  # None: the end of the part.
    stored: int  # Stored bytes of the file that have been used up.


class _Leg(NamedTuple):
    """A part, and how it will be entered. With no mark, that is by sniffing it."""

    part: Part
    start: int
    extent: Extent
    mark: Mark | None = None
    points: tuple[AccessPoint, ...] = ()
    fault: Fault | None = None


class Reader:
    """Reads from `start` until `stop()`, which may move back at any time.

    Args:
        parts: The parts from `start.part` on. They are drawn only as read-ahead needs them.
        bookmark: A known place at or before `start`, in the same file.

    Attributes:
        block_bytes: About how much goes into a batch. It may be changed between steps.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        context: Context,
        start: Position = Position(0),  # noqa: B008 - immutable
        bookmark: Mark | None = None,
        stop: Callable[[], Position] = lambda: _NO_STOP,
    ) -> None:
        self.block_bytes = BLOCK_BYTES
        self._context = context
        self._stop = stop
        self._limited_to: Position | None = None
        legs = (
            self._leg(number, part, *((start.offset, bookmark) if number == start.part else ()))
            for number, part in enumerate(parts, start.part)
        )
        self._legs, forecast = tee(legs)
        self._ahead = ReadAhead(context.storage, (leg.extent for leg in forecast))

    def has_to_wait_for(self, step: Step) -> bool:
        """Whether a step's file is remote, so that the next step may be long in coming."""
        return self._context.storage.is_slow_to_read(step.item.file.stat)

    def steps(self) -> Generator[Step, None, None]:
        with closing(self._ahead):
            for leg in self._legs:
                stop = self._stop_in(leg, leg.part.layout)
                if stop == 0:
                    return
                yield from self._read(leg, is_whole=stop is None and leg.mark is None)

    def _leg(self, number: int, part: Part, offset: int = 0, bookmark: Mark | None = None) -> _Leg:
        stat, start, fault = part.file.stat, max(part.start, offset), part.file.fault
        try:
            if fault is None and (start or part.layout):
                layout = part.layout or layout_of(part.file, self._context)
                part, start = part._replace(layout=layout), max(start, layout.body.offset)
                mark, points = approach(part, layout, start, bookmark, self._context)
                first = points[0].entry.byte
                extent = Extent(number, stat, first, max(first, stored_stop(part, part.stop)))
                return _Leg(part, start, extent, mark, points)
        except Fault as error:
            fault = error
        if fault is not None:
            stat = stat._replace(seekable=False)  # Keeps read-ahead off it.
        return _Leg(part, start, Extent(number, stat, 0, stat.size), fault=fault)

    def _stop_in(self, leg: _Leg, layout: Layout | None) -> int | None:
        """Returns the offset in this part at which to stop, if there is one."""
        stop, number = self._stop(), leg.extent.number
        if stop.offset and stop.part == number and layout is not None:
            self._ahead.limit(number, stored_stop(leg.part._replace(layout=layout), stop.offset))
        elif stop is not self._limited_to:
            self._ahead.limit(stop.parts_begun, 0)
        self._limited_to = stop
        if stop.part > number:
            return leg.part.stop
        return stop.offset if stop.part == number else 0

    def _read(self, leg: _Leg, is_whole: bool) -> Iterator[Step]:
        part, number, context = leg.part, leg.extent.number, self._context
        layout, cutter = part.layout, None
        try:
            if leg.fault is not None:
                raise leg.fault
            source = self._ahead.open(leg.extent)
            if is_whole and (batch := self._in_one_batch(part.file, source)):
                yield Step(number, batch, 0, batch.block.end, batch.block.end)
                return
            if leg.mark is None or layout is None:
                layout, chunks = sniff(source, part.file, context)
                mark = layout.body
            else:
                mark, chunks = leg.mark, self._enter(source, layout, leg.mark, leg.points)
            start = max(leg.start, layout.body.offset)
            cutter = Cutter(layout.dialect, mark, start, context.options.max_line_bytes)
            for item in self._cut(chunks, cutter, leg, layout):
                yield self._step(leg, layout, item, source.position)
        except Fault as fault:
            if cutter and layout and cutter.overlong:
                yield self._step(leg, layout, cutter.overlong, 0)
            if step := _fault_step(fault, leg, layout, cutter):
                yield step

    def _in_one_batch(self, file: File, source: Cursor) -> Batch | None:
        """A short cut for a tiny, ordinary file that ends in a delimiter: it needs no cutter."""
        context, size = self._context, file.stat.size
        if size >= min(SAMPLE_BYTES, self.block_bytes, context.options.max_line_bytes):
            return None
        data = source.peek(size + 1)  # The size of a file that is not seekable is a guess.
        layout = ordinary_layout(data, file, context) if len(data) == size else None
        if layout is None:
            return None
        tally = layout.dialect.framer.tally(b"", data, final=True)
        if tally.end != size:
            return None
        context.counters.add("bytes_decoded", size)
        return Batch(file, layout, Block(layout.dialect, data, 0, 1, tally.records, tally.lines))

    def _enter(
        self, source: Cursor, layout: Layout, mark: Mark, points: tuple[AccessPoint, ...]
    ) -> Iterator[bytes]:
        """Returns the decoded bytes from `mark` on."""
        first = points[0]
        chunks = decoding.decode(source, layout.codec, first.entry, self._context.counters)
        if layout.codec is not None and len(points) > 1:
            chunks = decoding.verify(chunks, points, CODECS[layout.codec])
        return decoding.skip(
            chain(filter(None, [first.lead]), chunks), mark.offset - first.mark.offset
        )

    def _cut(
        self, chunks: Iterator[bytes], cutter: Cutter, leg: _Leg, layout: Layout
    ) -> Iterator[Block | Overlong | Unfinished]:
        stream = decoding.Lookahead(chunks)
        largest = _largest_block(layout, self._context.options)
        while (stop := self._stop_in(leg, layout)) is None or cutter.frontier < stop:
            size = min(self.block_bytes, largest)
            if layout.codec is not None:
                # Small chunks are joined, but not the first, which is awaited, nor past the stop.
                least = min(size, cutter.fed - leg.start)
                stream.fill(least if stop is None else min(least, stop - cutter.fed))
            piece = stream.read(size)
            for item in cutter.feed(piece) if piece else cutter.finish():
                if stop is not None and item.offset >= stop:
                    return
                yield item.before(stop) if stop is not None and isinstance(item, Block) else item
            if not piece:
                return
            if cutter.overlong and not self._context.options.dead_letters:
                yield cutter.overlong  # It fails the job either way, so there is no waiting.
                return

    def _step(
        self, leg: _Leg, layout: Layout, item: Block | Overlong | Unfinished, stored: int
    ) -> Step:
        file, number = leg.part.file, leg.extent.number
        if isinstance(item, Block):
            return Step(number, Batch(file, layout, item), item.offset, item.end, stored)
        if isinstance(item, Overlong):
            problem = problems.too_long(file, layout, item, self._context.options)
            return Step(number, problem, item.offset, item.offset + 1, stored)
        reason = "a quote that opens in this record is never closed; mend it, or check quotechar"
        problem = Problem(file, layout, "corrupt", reason, item.offset, item.line, item.excerpt)
        return Step(number, problem, item.offset, None, stored)


def _largest_block(layout: Layout, options: Options) -> int:
    """One bad line slows its whole block, and a scan for quotes soon outgrows the cache."""
    expects_bad_lines = options.dead_letters or options.errors != "strict"
    is_costly = expects_bad_lines or layout.dialect.takes_any_newline
    return BLOCK_BYTES // 4 if is_costly and options.output != "arrow" else BLOCK_BYTES


def _fault_step(
    fault: Fault, leg: _Leg, layout: Layout | None, cutter: Cutter | None
) -> Step | None:
    """Places a fault, and returns nothing if it is another stretch's to tell."""
    number, problem = leg.extent.number, Problem.of(leg.part.file, fault, layout)
    if cutter is not None and fault.kind in ("corrupt", "changed"):
        place = cutter.unfinished()
        problem = problem._replace(offset=place.offset, line=place.line, data=place.excerpt)
        if isinstance(fault, Truncated):
            is_ours = place.offset >= leg.start
            return Step(number, problem, place.offset, None, 0) if is_ours else None
    return Step(number, problem, None, None, 0)
