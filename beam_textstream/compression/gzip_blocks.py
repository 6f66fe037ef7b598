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
import zlib
from collections import deque
from collections.abc import Generator, Iterator

from beam_textstream.compression.codec import STEP_BYTES, Entry, Source
from beam_textstream.compression.inflate import (
    INFLATE_ERRORS,
    WINDOW_BYTES,
    raw_inflater,
    realign,
)

_LOGGER = logging.getLogger(__name__)

_HEADER = b"\x1f\x8b\x08" + bytes(7)
_TRIAL_BYTES = 256 * 1024
# rapidgzip works in chunks of stored bytes, and spends about a millisecond on each.
_SMALLEST_CHUNK, _LARGEST_CHUNK = 16 * 1024, 2 * 1024 * 1024
_CHUNKS_PER_SEGMENT = 16


def inflate_most(source: Source, spacing: int) -> Generator[bytes | Entry, None, Entry]:
    """Inflates from the start of a member's data, yielding an entry between stretches.

    Returns:
        The last entry, where `source` is left.
    """
    entry, window = Entry(8 * source.position), b""
    ratio = _ratio_unless_short(source.peek(_TRIAL_BYTES))
    if ratio is None:
        return entry
    chunk_bytes = max(_SMALLEST_CHUNK, min(int(2 * spacing / ratio), _LARGEST_CHUNK))
    while True:
        first = entry
        wanted = max(chunk_bytes * _CHUNKS_PER_SEGMENT, 4 * _TRIAL_BYTES)
        segment = source.peek(wanted)
        for chunks, bit in _stretches(segment, first.bit, window, chunk_bytes):
            for chunk in chunks:
                window = (window + chunk[-WINDOW_BYTES:])[-WINDOW_BYTES:]
                yield chunk
            entry = Entry(bit, zlib.compress(window, 1))
            source.seek(entry.byte)
            yield entry
        if entry.byte < first.byte + wanted // 2:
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


def _stretches(
    segment: bytes, first_bit: int, window: bytes, chunk_bytes: int
) -> Iterator[tuple[list[bytes], int]]:
    """Yields decoded stretches, each with the bit in the file of the block that follows it."""
    try:
        import rapidgzip
    except ImportError:
        _LOGGER.warning("rapidgzip is not installed, so gzip files split only between members")
        return

    # The extra byte spoils the member's CRC and length, so that rapidgzip stops at its end.
    preamble = b"\0" + window
    stored_block = struct.pack("<BHH", 0, len(preamble), len(preamble) ^ 0xFFFF) + preamble
    front = _HEADER + stored_block + realign(segment[0], first_bit % 8)
    shift = 8 * (first_bit // 8 - len(front) + 1)
    dressed = io.BytesIO(b"".join([front, memoryview(segment)[1:]]))
    try:
        with rapidgzip.RapidgzipFile(dressed, parallelization=1, chunk_size=chunk_bytes) as file:
            position = end = len(file.read(len(preamble)))
            held: deque[bytes] = deque()
            # A block is listed only once something after it has been read.
            while chunk := file.read(min(chunk_bytes, STEP_BYTES)):
                held.append(chunk)
                end += len(chunk)
                for bit, offset in sorted(file.available_block_offsets().items()):
                    if position < offset < end and bit + shift > first_bit:
                        yield _take(held, offset - position), bit + shift
                        position = offset
    except (RuntimeError, ValueError, OSError) as error:
        _LOGGER.debug("rapidgzip stopped: %s", error)
    finally:
        dressed.close()  # rapidgzip keeps hold of the object, which would keep every segment.


def _take(held: deque[bytes], count: int) -> list[bytes]:
    taken = []
    while count:
        chunk = held.popleft()
        if len(chunk) > count:
            held.appendleft(chunk[count:])
        taken.append(chunk[:count])
        count -= len(taken[-1])
    return taken
