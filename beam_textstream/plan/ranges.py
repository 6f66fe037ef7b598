"""What planning hands to reading."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from beam_textstream.compression.codec import Entry
from beam_textstream.files import File
from beam_textstream.framing.cutter import Mark
from beam_textstream.layout import Layout

# What opening a file is reckoned to cost, in bytes. It also bounds the files in a pack.
OPENING_BYTES = 16 * 1024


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
