"""How far one file has been read. docs/stored-formats.md describes the fields, in this order."""

import hashlib
import zlib
from typing import Annotated, Any, Literal

import msgspec

from beam_textstream.errors import Fault
from beam_textstream.framing.blocks import Block

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Line = Annotated[int, msgspec.Meta(ge=1, le=2**62)]
_Status = Literal["read", "held", "pending"]
_POLYNOMIAL = 0xEDB88320


class Checksum(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The CRC-32 of some records' bytes, laid end to end."""

    length: _Count = 0
    crc: _Count = 0

    def after(self, data: bytes) -> "Checksum":
        return Checksum(self.length + len(data), zlib.crc32(data, self.crc))

    def joined(self, later: "Checksum") -> "Checksum":
        """Ranges are read apart. Appending n bytes multiplies a CRC by x to the 8n."""
        crc, power, count = self.crc, 1 << 23, later.length
        while crc and count:
            crc = _product(crc, power) if count & 1 else crc
            power, count = _product(power, power), count >> 1
        return Checksum(self.length + later.length, crc ^ later.crc)


class Span(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Records that were given though they lie beyond a checkpoint's `end`."""

    start: _Count
    stop: _Count
    checksum: Checksum | None  # None if format 1 recorded it.


class Samples(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What format 1 knew a file by: its first bytes, and those before `end`."""

    head_bytes: _Count
    head: str
    tail_bytes: _Count
    tail: str
    end: _Count


class FileCheckpoint(msgspec.Struct, array_like=True, frozen=True, gc=False):
    path: str
    size: int
    version: str | None
    sample: int | None
    changed: float
    file_id: str | None = None
    status: _Status = "pending"
    end: _Count = 0  # The start of the first record that is still to come, or may yet grow.
    line: _Line = 1
    checksum: Checksum | None = Checksum()  # Of the records before `end`. None from format 1.
    header: int = 0
    given: tuple[Span, ...] = ()
    has_grown: bool = False
    overrides: str = ""
    lost: float | None = None
    is_replaced: bool = False  # Whether its name has been seen to hold another file.
    samples: Samples | None = None

    @property
    def stamp(self) -> tuple[int, str | None, int | None]:
        """What tells one version of a file from another, with no request."""
        return self.size, self.version, self.sample

    @property
    def reach(self) -> int:
        """How far into the file anything has been given."""
        return max(self.end, self.given[-1].stop) if self.given else self.end

    def but(self, **changes: Any) -> "FileCheckpoint":
        return msgspec.structs.replace(self, **changes)


def record_bytes(content: Block | Fault, start: int = 0, stop: int | None = None) -> bytes:
    """Returns what a checksum takes in of the records that begin between two offsets."""
    offset = content.offset or 0
    if isinstance(content, Fault):
        return (content.data or b"") if start <= offset and (stop is None or offset < stop) else b""
    first, last = (
        max(start - offset, 0),
        len(content.data) if stop is None else max(stop - offset, 0),
    )
    if content.dialect.framer.has_delimiters:
        return content.data[first:last]
    # What lies between such records is in a block or not, as the chunks happen to fall.
    starts, stops, _, _ = content.bounds()
    spans = zip(starts.tolist(), stops.tolist(), strict=True)
    return b"".join(content.data[a:b] for a, b in spans if first <= a < last)


def checkpoints_from(rows: Any, version: int) -> list[FileCheckpoint]:
    """Takes checkpoints back from JSON. Raises ValueError if they are not such."""
    try:
        if version == 1:
            return list(map(_migrated, msgspec.convert(rows, list[_Format1])))
        return msgspec.convert(rows, list[FileCheckpoint])
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def sample_digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class _Format1(msgspec.Struct, array_like=True, gc=False):
    path: str
    size: int
    version: str | None
    sample: int | None
    changed: float
    status: _Status
    end: _Count
    line: _Line
    head_bytes: _Count
    head: str
    tail_bytes: _Count
    tail: str
    is_open: bool
    told: _Count
    overrides: str
    lost: float | None


def _migrated(old: _Format1) -> FileCheckpoint:
    if old.tail_bytes > old.end:
        raise ValueError("an entry's place is impossible")
    has_more = old.is_open or old.told > old.end
    return FileCheckpoint(
        *(old.path, old.size, old.version, old.sample, old.changed, None),
        *(old.status, old.end, old.line),
        checksum=None if old.end else Checksum(),
        given=(Span(old.end, max(old.end, old.told), None),) * has_more,
        overrides=old.overrides,
        lost=old.lost,
        samples=Samples(old.head_bytes, old.head, old.tail_bytes, old.tail, old.end),
    )


def _product(one: int, other: int) -> int:
    """Multiplies two polynomials modulo that of CRC-32, with the lowest term in the top bit."""
    product = 0
    for bit in range(31, -1, -1):
        product ^= other * (one >> bit & 1)
        other = other >> 1 ^ _POLYNOMIAL * (other & 1)
    return product
