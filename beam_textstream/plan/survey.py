"""Finds a file's access points: in pieces that can run anywhere, or in one pass."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from beam_textstream.compression.codec import START, Entry, Event, Receipt
from beam_textstream.compression.detect import CODECS
from beam_textstream.context import Context
from beam_textstream.cursor import Cursor
from beam_textstream.errors import Fault
from beam_textstream.options import MIB
from beam_textstream.plan.model import BLOCK_BYTES, AccessPoint, File, Layout
from beam_textstream.plan.spans import Span, SpanCounter, access_points
from beam_textstream.storage.readahead import open_range

# Each piece reads on to the next entry, so smaller ones would repeat too much.
SMALLEST_COMPRESSED_PIECE = 4 * MIB
# These keep a survey's size bounded whatever the file's. A compressed point may hold 48 KiB.
MOST_PLAIN_POINTS = 32768
MOST_COMPRESSED_POINTS = 2048
# False entries are rare, and damage further on would fail every try.
_MOST_TRIES = 3
_PLAIN_SPACING = 8 * MIB
_COMPRESSED_SPACING = 4 * MIB


class Piece(NamedTuple):
    """The entries of a file that lie in the stored bytes `[start, stop)`."""

    file: File
    layout: Layout
    start: int
    stop: int


class Summary(NamedTuple):
    start: int
    first_entry: Entry | None  # None if the piece has none, or could not be read.
    spans: tuple[Span, ...] = ()
    receipts: tuple[Receipt, ...] = ()


def plain_step(file: File, layout: Layout, wanted: int) -> int:
    """Returns `wanted`, raised to whole units and to a bounded number of steps."""
    width = layout.dialect.framer.alphabet.width
    step = max(wanted, file.stat.size // MOST_PLAIN_POINTS)
    return -(-step // width) * width


def piece_bytes(file: File, layout: Layout, context: Context) -> int:
    """Returns how much of the file each piece takes: all of it, if it needs one pass."""
    size, framer = file.stat.size, layout.dialect.framer
    wanted = context.options.desired_bundle_size
    if framer.states is None:
        return size
    if layout.codec is None:
        return plain_step(file, layout, wanted)
    step = max(wanted // 4, SMALLEST_COMPRESSED_PIECE, size // MOST_COMPRESSED_POINTS)
    # A piece cannot tell whether it starts in the middle of a wide unit.
    if step >= size or framer.alphabet.width > 1:
        return size
    with open_range(context.storage, file.stat) as source:
        return step if CODECS[layout.codec].has_restarts(source) else size


def survey_piece(piece: Piece, context: Context) -> Summary:
    """Surveys from the first entry in the piece that decodes. `join` sees that it was real."""
    codec = piece.layout.codec
    try:
        if piece.start == 0 or codec is None:
            return _survey_from(Entry(8 * piece.start), piece, context)
        with open_range(context.storage, piece.file.stat, piece.start, piece.stop) as source:
            for entry in islice(CODECS[codec].candidates(source, piece.stop), _MOST_TRIES):
                source.seek(entry.byte)
                with suppress(Fault):
                    return _walk(source, entry, piece, context)
    except Fault:
        pass  # `join` reads the piece itself, and meets the fault if it is real.
    return Summary(piece.start, None)


def join(
    file: File, layout: Layout, step: int, summaries: Iterable[Summary], context: Context
) -> tuple[AccessPoint, ...]:
    """Chains the pieces, surveying any that is missing or did not start where the last ended.

    Raises:
        Fault: If the file is damaged or has changed.
    """
    by_start = {summary.start: summary for summary in summaries}
    size = file.stat.size
    entry, spans, receipts = START, list[Span](), list[Receipt]()
    while entry.byte < size:
        start = entry.byte // step * step
        summary = by_start.get(start)
        if summary is None or summary.first_entry != entry:
            piece = Piece(file, layout, start, min(start + step, size))
            summary = _survey_from(entry, piece, context)
        spans += summary.spans
        receipts += summary.receipts
        entry = spans[-1].next_entry
    if layout.codec is not None:
        CODECS[layout.codec].audit(receipts)
    context.counters.add("surveys")
    return tuple(access_points(spans))


def _survey_from(entry: Entry, piece: Piece, context: Context) -> Summary:
    with open_range(context.storage, piece.file.stat, entry.byte, piece.stop) as source:
        return _walk(source, entry, piece, context)


def _walk(source: Cursor, first: Entry, piece: Piece, context: Context) -> Summary:
    """Counts from an entry up to the first one beyond the piece that needs no window."""
    file, layout = piece.file, piece.layout
    size, framer = file.stat.size, layout.dialect.framer
    if layout.codec is None:
        wanted = min(context.options.desired_bundle_size, _PLAIN_SPACING)
        spacing, stored_spacing = 0, 0
        events = _plain_events(source, plain_step(file, layout, wanted), piece.stop)
    else:
        spacing = max(min(_COMPRESSED_SPACING, size // 64), layout.mark_bytes + 1)
        stored_spacing = size // MOST_COMPRESSED_POINTS
        events = CODECS[layout.codec].survey(source, first, spacing)

    is_first = first == START
    counter = SpanCounter(
        framer,
        states=[b""] if is_first else framer.states or (),
        unframed=max(0, layout.mark_bytes - first.byte) if is_first or not layout.codec else 0,
        is_compressed=layout.codec is not None,
    )
    spans, receipts, last, beyond = [], [], first, Entry(8 * size)
    for event in events:
        if isinstance(event, bytes):
            context.counters.add("bytes_decoded", len(event))
            counter.feed(event)
        elif isinstance(event, Receipt):
            receipts.append(event)
        elif event.byte >= piece.stop and event.window is None:
            beyond = event
            break
        elif counter.length >= spacing and event.byte - last.byte >= stored_spacing:
            spans.append(counter.close_span(event))
            last = event
    spans.append(counter.close_span(beyond))
    return Summary(piece.start, first, tuple(spans), tuple(receipts))


def _plain_events(source: Cursor, spacing: int, stop: int) -> Iterator[Event]:
    while source.position < stop:
        next_entry = min(source.position + spacing, stop)
        while source.position < next_entry:
            yield source.read(min(BLOCK_BYTES, next_entry - source.position))
        yield Entry(8 * next_entry)
