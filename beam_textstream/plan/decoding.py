"""A file's decoded bytes, as a stream of chunks."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from beam_textstream.compression.codec import Codec, Entry, Event, Receipt, Stored
from beam_textstream.compression.detect import CODECS
from beam_textstream.compression.inflate import crc32
from beam_textstream.counters import Counters
from beam_textstream.errors import Fault, Truncated
from beam_textstream.plan.model import BLOCK_BYTES, AccessPoint


def decode(source: Stored, codec: str | None, entry: Entry, counters: Counters) -> Iterator[bytes]:
    """Decodes from `entry`, where `source` stands."""
    if codec is None:
        events: Iterable[Event] = iter(lambda: source.read(BLOCK_BYTES), b"")
    else:
        events = CODECS[codec].decode(source, entry)
    for event in events:
        if not isinstance(event, Entry | Receipt):
            counters.add("bytes_decoded", len(event))
            yield event


def verify(chunks: Iterator[bytes], points: Sequence[AccessPoint], codec: Codec) -> Iterator[bytes]:
    """Holds what is decoded from the first point on against the checksums of the later ones.

    A format's own checksum covers a whole member, which a range sees only part of. The end of a
    stretch is held back until it is checked, as the reader may stop as soon as it has that.
    """
    offset, checksum = points[0].entry_offset, 0
    ahead, held = deque(points[1:]), []
    try:
        for chunk in chunks:
            rest = chunk
            while ahead and (left := ahead[0].entry_offset - offset) <= len(rest):
                if crc32(rest[:left], checksum) != ahead.popleft().checksum:
                    raise codec.damaged("it is not what it was when it was surveyed")
                rest, offset, checksum = rest[left:], offset + left, 0
            offset, checksum = offset + len(rest), crc32(rest, checksum)
            held.append(chunk)
            if not ahead or offset < ahead[0].mark.offset:
                yield from held
                held.clear()
    except Truncated:
        raise codec.damaged("it ends sooner than when it was surveyed") from None
    if ahead and ahead[-1].entry_offset > offset:
        raise codec.damaged("it ends sooner than when it was surveyed")


def skip(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
            yield from chunks
            return
        count -= len(chunk)


class Lookahead(Iterator[bytes]):
    """Lets chunks be looked at first. Damage met on the way waits for the reader to reach it."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._seen = b""
        self._used = 0
        self._fault: Fault | None = None

    def __next__(self) -> bytes:
        if chunk := self.read(sys.maxsize):
            return chunk
        raise StopIteration

    def read(self, limit: int) -> bytes:
        """Returns between 1 and `limit` bytes, or none at the end."""
        if self._used == len(self._seen):
            if self._fault is not None:
                raise self._fault
            self._seen, self._used = next(self._chunks, b""), 0
        data = self._seen[self._used : self._used + limit]
        self._used += len(data)
        return data

    def fill(self, count: int) -> None:
        size = len(self._seen) - self._used
        if size < count and self._fault is None:
            seen = [self._seen[self._used :]] if size else []
            try:
                while size < count and (chunk := next(self._chunks, b"")):
                    seen.append(chunk)
                    size += len(chunk)
            except Fault as fault:
                self._fault = fault
            self._seen, self._used = b"".join(seen), 0

    def peek(self, count: int) -> bytes:
        self.fill(count)
        return self._seen[self._used : self._used + count]

    def drop(self, count: int) -> None:
        """Moves past bytes that `peek` has returned."""
        self._used += count

    def unread(self, data: bytes) -> None:
        self._seen, self._used = data + self._seen[self._used :], 0
