"""A file's decoded bytes, as a stream of chunks."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from beam_textstream.compression.codec import STEP_BYTES, Codec, Entry, Source
from beam_textstream.compression.detect import CODECS
from beam_textstream.compression.inflate import crc32
from beam_textstream.counters import Counters
from beam_textstream.errors import Fault, Truncated
from beam_textstream.reader.model import AccessPoint


def decode(source: Source, codec: str | None, entry: Entry, counters: Counters) -> Iterator[bytes]:
    """Decodes from `entry`, where `source` stands."""
    if codec is None:
        events: Iterable[object] = iter(lambda: source.read(STEP_BYTES), b"")
    else:
        events = CODECS[codec].decode(source, entry)
    for event in events:
        if isinstance(event, bytes):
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
        self._fault: Fault | None = None

    def __next__(self) -> bytes:
        if self._seen:
            chunk, self._seen = self._seen, b""
            return chunk
        if self._fault is not None:
            raise self._fault
        return next(self._chunks)

    def peek(self, count: int) -> bytes:
        if len(self._seen) < count and self._fault is None:
            seen, size = [self._seen] if self._seen else [], len(self._seen)
            try:
                while size < count and (chunk := next(self._chunks, b"")):
                    seen.append(chunk)
                    size += len(chunk)
            except Fault as fault:
                self._fault = fault
            self._seen = b"".join(seen)
        return self._seen[:count]

    def drop(self, count: int) -> None:
        """Moves past bytes that `peek` has returned."""
        self._seen = self._seen[count:]

    def unread(self, data: bytes) -> None:
        self._seen = data + self._seen
