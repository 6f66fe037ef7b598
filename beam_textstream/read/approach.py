"""Chooses where to start reading so as to reach a given offset with the least work."""

from beam_textstream.compression.codec import START, Entry
from beam_textstream.context import Context
from beam_textstream.framing.cutter import Mark
from beam_textstream.layout import Layout
from beam_textstream.plan.ranges import AccessPoint, FileRange, last_point_index

# A plain range reads this far past its end at first, to finish its last line.
_OVERRUN_BYTES = 1024
# A decoder may look this far past the end of what it decodes, for the next marker.
_MARKER_BYTES = 32
_LOOK_BEHIND_BYTES = (256, 16 * 1024, 1024 * 1024)


def approach(
    range_: FileRange, layout: Layout, start: int, resume: Mark | None, context: Context
) -> tuple[Mark, tuple[AccessPoint, ...]]:
    """Returns where framing starts, and the point where decoding does with those after it."""
    index = last_point_index(range_.points, start)
    points = range_.points[index:] if index >= 0 else (AccessPoint(Mark(0, 1), START),)
    known = [layout.body, points[0].mark, *([resume] if resume else []), Mark(layout.mark_bytes, 1)]
    mark = max(filter(layout.can_start_at, known), key=lambda m: (m.offset, m.state is None))
    if layout.codec is not None or not range_.file.stat.seekable:
        return mark, points
    if context.options.can_start_anywhere(layout.dialect.framer):
        mark = _look_behind(range_, layout, start, mark, context)
    return mark, (AccessPoint(mark, Entry(8 * mark.offset)),)


def stored_stop(range_: FileRange, stop: int | None) -> int:
    """Forecasts how far into the stored bytes a read up to the decoded offset `stop` goes."""
    size = range_.file.stat.size
    if stop is None or range_.layout is None:
        return size
    if range_.layout.codec is None:
        return min(stop + _OVERRUN_BYTES, size)
    index = last_point_index(range_.points, stop - 1)
    if not 0 <= index < len(range_.points) - 1:
        return size
    before, after = range_.points[index : index + 2]
    share = (stop - before.mark.offset) / max(after.mark.offset - before.mark.offset, 1)
    stored = before.entry.byte + min(share, 1) * (after.entry.byte - before.entry.byte)
    return min(int(stored) + _MARKER_BYTES, size)


def _look_behind(
    range_: FileRange, layout: Layout, start: int, known: Mark, context: Context
) -> Mark:
    """Finds the state just before `start` without counting the lines on the way there.

    The bytes before it are scanned from every state that could hold. Once all agree, the past
    no longer matters: that is a proof, not a guess.
    """
    framer = layout.dialect.framer
    width = framer.alphabet.width
    offset = (start - 1) // width * width
    for distance in (0, *_LOOK_BEHIND_BYTES):
        if offset - distance <= known.offset:
            break
        before = b""
        if distance:
            before = context.storage.read(range_.file.stat, offset - distance, offset)
        states = {framer.tally(state, before).state for state in framer.states or ()}
        if len(states) == 1:
            return Mark(offset, None, states.pop())
    return known
