"""What the stages of reading hand to each other."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from beam_textstream.compression.codec import Entry
from beam_textstream.errors import Fault
from beam_textstream.find.sources import Source
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Mark
from beam_textstream.framing.dialect import Dialect
from beam_textstream.storage.store import Stat

# What opening a file is reckoned to cost, in bytes. It also bounds the files in a pack.
OPENING_BYTES = 16 * 1024
# The most that is framed at one time. Each block costs as much as a few hundred lines do.
BLOCK_BYTES = 1024 * 1024


class File(NamedTuple):
    """One version of a file, as one source matched it."""

    stat: Stat
    source: Source
    timestamp: Any = None  # That of the element which named it.
    fault: Fault | None = None  # Why it is already known to be unreadable.

    @property
    def path(self) -> str:
        """The name as text. Bytes of a local name that are not UTF-8 become escapes."""
        path = self.stat.path
        if path.isascii():
            return path
        return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")

    @property
    def key(self) -> str:
        return self.path if self.source.key is None else self.source.key


class Layout(NamedTuple):
    """What a file's first bytes say about all of it."""

    codec: str | None
    dialect: Dialect
    mark_bytes: int  # The length of the byte-order mark.
    body: Mark  # The first record after the header.
    header: str | bytes | None


class AccessPoint(NamedTuple):
    """A place where reading can start cold.

    Attributes:
        mark: Where framing starts.
        entry: Where decoding starts.
        lead: The decoded bytes between the two: the start of a record that straddles the entry.
            Carrying them spares the range before from decoding on into this one.
        checksum: The CRC-32 of the decoded bytes from the previous point's entry to this one's.
    """

    mark: Mark
    entry: Entry
    lead: bytes = b""
    checksum: int = 0

    @property
    def entry_offset(self) -> int:
        return self.mark.offset + len(self.lead)


class Part(NamedTuple):
    """The records of one file that start in `[start, stop)`, in decoded bytes.

    With only `file` set, it is a whole file that nobody has opened yet.
    """

    file: File
    layout: Layout | None = None
    start: int = 0
    stop: int | None = None
    points: tuple[AccessPoint, ...] = ()

    @property
    def size(self) -> int:
        """The work that it is reckoned to be, in bytes."""
        if self.stop is None:
            return self.file.stat.size + OPENING_BYTES
        return self.stop - self.start


class Position(NamedTuple):
    """A decoded offset in one of a sequence of parts. Offset 0 is before all of a part."""

    part: int
    offset: int = 0

    @property
    def parts_begun(self) -> int:
        """How many parts start before this."""
        return self.part + bool(self.offset)


class Batch(NamedTuple):
    """A block, and the file that it is from."""

    file: File
    layout: Layout
    block: Block

    @property
    def metadata(self) -> Mapping[str, Any]:
        """A fresh mapping, so that a careless consumer spoils no more than one batch."""
        if self.layout.header is None:
            return dict(self.file.source.metadata)
        return {**self.file.source.metadata, "header": self.layout.header}
