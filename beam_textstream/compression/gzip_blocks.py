"""Finds deflate blocks inside one gzip member, with rapidgzip.

rapidgzip keeps a window for every block that it has found, and reads its input from C++. So it
is given one bounded segment at a time, in memory, dressed up as a gzip file that starts at the
last block found. Memory stays flat, the file is fetched once, and no storage error crosses it.

It is only ever trusted to make progress. The member's end, its checksum and all damage are left
to the ordinary inflater, which takes over from the last block.
"""

import io
import logging
import struct
from collections import deque
from collections.abc import Generator, Iterator

from beam_textstream.compression.codec import STEP_BYTES, Entry, Stored
from beam_textstream.compression.inflate import (
    INFLATE_ERRORS,
    WINDOW_BYTES,
    pack_window,
    raw_inflater,
    realign,
)

_LOGGER = logging.getLogger(__name__)

_HEADER = b"\x1f\x8b\x08" + bytes(7)
_TRIAL_BYTES = 256 * 1024
# rapidgzip works in chunks of stored bytes, and spends about a millisecond on each.
_SMALLEST_CHUNK, _LARGEST_CHUNK = 16 * 1024, 2 * 1024 * 1024
_CHUNKS_PER_SEGMENT = 32
# A chunk runs on to the end of a block, and is thrown away if the segment ends before that.
_BLOCK_BYTES = 128 * 1024


def inflate_most(source: Stored, spacing: int) -> Generator[bytes | Entry, None, Entry]:
    """Inflates from the start of a member's data, yielding an entry between stretches.

    Returns:
        The last entry, where `source` is left.
    """
    entry, window = Entry(8 * source.position), b""
    ratio = _ratio_unless_short(source.peek(_TRIAL_BYTES))
    if ratio is None:
        return entry
    chunk_bytes = max(_SMALLEST_CHUNK, min(int(2 * spacing / ratio), _LARGEST_CHUNK))
    wanted = max(chunk_bytes * _CHUNKS_PER_SEGMENT, 4 * _TRIAL_BYTES) + _BLOCK_BYTES
    # One buffer serves every segment: fresh memory costs more than filling it, and rapidgzip
    # never lets go of an object that it was given.
    with io.BytesIO() as segment:
        while first_byte := source.peek(1):
            first = entry
            shift = _fill(segment, source, first.bit, window, wanted)
            for chunks, bit in _stretches(segment, 1 + len(window), chunk_bytes):
                for chunk in chunks:
                    window = (window + chunk[-WINDOW_BYTES:])[-WINDOW_BYTES:]
                    yield chunk
                entry = Entry(bit + shift, pack_window(window))
                yield entry
            segment.seek(entry.byte - shift // 8)
            unused = segment.read()
            # The segment spells its first byte differently.
            source.unread(unused if entry.byte > first.byte else first_byte + unused[1:])
            if entry.byte < first.byte + wanted // 2:
                break
    return entry


def _ratio_unless_short(stored: bytes) -> float | None:
    """Returns how much the data expands, or None if the member is too short to be worth it."""
    inflater = raw_inflater(b"")
    limit = 16 * _TRIAL_BYTES
    decoded = fed = 0
    try:
        while fed < len(stored) and decoded < limit and not inflater.eof:
            decoded += len(inflater.decompress(stored[fed : fed + 32 * 1024], limit))
            fed += 32 * 1024
    except INFLATE_ERRORS:
        return None
    if not decoded or inflater.eof:
        return None
    return decoded / fed if decoded < limit or fed > 32 * 1024 else float("inf")


def _fill(segment: io.BytesIO, source: Stored, first_bit: int, window: bytes, count: int) -> int:
    """Makes the next `count` stored bytes into a gzip file whose output starts with the window.

    Returns:
        What to add to a bit's place in the segment to get its place in the real file.
    """
    # The extra byte spoils the member's CRC and length, so that rapidgzip stops at its end.
    preamble = b"\0" + window
    stored_block = struct.pack("<BHH", 0, len(preamble), len(preamble) ^ 0xFFFF) + preamble
    segment.seek(0)
    segment.write(_HEADER + stored_block + realign(source.take(1)[0], first_bit % 8))
    stop = source.position + count
    while source.position < stop and (data := source.read(stop - source.position)):
        segment.write(data)
    shift = 8 * (source.position - segment.truncate())
    segment.seek(0)
    return shift


def _stretches(
    segment: io.BytesIO, preamble_bytes: int, chunk_bytes: int
) -> Iterator[tuple[list[bytes], int]]:
    """Yields decoded stretches, each with the bit in the segment of the block that follows it."""
    try:
        import rapidgzip
    except ImportError:
        _LOGGER.warning("rapidgzip is not installed, so gzip files split only between members")
        return

    try:
        with rapidgzip.RapidgzipFile(segment, parallelization=1, chunk_size=chunk_bytes) as file:
            position = end = len(file.read(preamble_bytes))
            held: deque[bytes] = deque()
            # A block is listed only once something after it has been read.
            while chunk := file.read(min(chunk_bytes, STEP_BYTES)):
                held.append(chunk)
                end += len(chunk)
                for bit, offset in sorted(file.available_block_offsets().items()):
                    if position < offset < end:
                        yield _take(held, offset - position), bit
                        position = offset
    except (RuntimeError, ValueError, OSError) as error:
        _LOGGER.debug("rapidgzip stopped: %s", error)


def _take(held: deque[bytes], count: int) -> list[bytes]:
    taken = []
    while count:
        chunk = held.popleft()
        if len(chunk) > count:
            held.appendleft(chunk[count:])
        taken.append(chunk[:count])
        count -= len(taken[-1])
    return taken
