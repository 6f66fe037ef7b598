"""What planning hands to reading."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from beam_textstream.compression.codec import Entry
from beam_textstream.find.files import File
from beam_textstream.framing.cutter import Mark, RecordCutter
from beam_textstream.framing.cutting import cutter_for
from beam_textstream.framing.dialect import Dialect

# What opening a file is reckoned to cost, in bytes. It also bounds the files in a pack.
OPENING_BYTES = 16 * 1024


class Layout(NamedTuple):
    """What a file's first bytes say about all of it."""

    codec: str | None = None
    dialect: Dialect = Dialect()
    mark_bytes: int = 0  # The length of the byte-order mark.
    body: Mark = Mark(0, 1)  # The first record to read: after the header, or at `File.start`.
    header: str | bytes | None = None
    columns: Any = None  # What a format made of the header.
    header_checksum: int = 0  # Of the first of the bytes that come before the first record.

    def can_start_at(self, mark: Mark) -> bool:
        """Whether a mark holds all that the framer needs to know of the bytes before it."""
        is_known = mark.state is not None or mark.offset <= self.mark_bytes
        return is_known or self.dialect.framer.can_resume(mark.context)

    def cutter(self, mark: Mark, start: int, max_line_bytes: int) -> RecordCutter:
        return cutter_for(self.dialect, mark, start, max_line_bytes, self.body.offset)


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


class FileRange(NamedTuple):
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
            return self.file.unread_bytes + OPENING_BYTES
        return self.stop - self.start


def last_point_index(points: Sequence[AccessPoint], offset: int) -> int:
    """Returns the last point from which a record that starts at `offset` can be seen, or -1."""
    return bisect_right(points, offset, key=lambda point: point.mark.first_owned) - 1
