"""Writes compressed files as independent members, and an index of them that other tools skip.

docs/stored-formats.md describes the index.
"""

import bz2
import lzma
import struct
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from beam_textstream.compression.inflate import gzip_member

LONGEST_INDEX = 64 * 1024
MOST_ENTRIES = 1700  # As many as fit in the extra field of a gzip header.
_MAGIC = b"beam-textstream-members 1"
_ENTRY = struct.Struct("<QQQQI")
_FOOTER = struct.Struct(f"<HI{len(_MAGIC)}s")  # The length of the rest, and its checksum.
_GZIP_START = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff"
_GZIP_END = b"\x03\0" + bytes(8)
_ZSTD_SKIPPABLE = b"\x5e\x2a\x4d\x18"


def _zstd_frame(data: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip_member,
    "zstd": _zstd_frame,
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


class MemberEnd(NamedTuple):
    """The end of a member, and so of a record. All but the checksum count from the file's start."""

    stored: int = 0
    decoded: int = 0
    line_feeds: int = 0
    lone_returns: int = 0
    checksum: int = 0  # Of the decoded bytes since the entry before.


class MemberIndex(NamedTuple):
    marks: bytes  # Those that decide where the writer's records end, if any but a line feed do.
    entries: Sequence[MemberEnd]

    def trailer(self, codec: str) -> bytes:
        """An empty gzip member or a skippable zstd frame. Other codecs have no place for one."""
        body = (
            bytes([len(self.marks)]) + self.marks + b"".join(_ENTRY.pack(*e) for e in self.entries)
        )
        body += _FOOTER.pack(len(body), zlib.crc32(body), _MAGIC)
        if codec == "gzip":
            return (
                _GZIP_START
                + struct.pack("<H2sH", len(body) + 4, b"BT", len(body))
                + body
                + _GZIP_END
            )
        return _ZSTD_SKIPPABLE + struct.pack("<I", len(body)) + body if codec == "zstd" else b""

    @classmethod
    def at_end_of(cls, tail: bytes, size: int, codec: str) -> "MemberIndex | None":
        """Takes a file's last bytes. An index counts only if it is of all of the file."""
        rest = tail.removesuffix(_GZIP_END)
        if not rest.endswith(_MAGIC) or len(rest) < _FOOTER.size:
            return None
        length, checksum, _ = _FOOTER.unpack(rest[-_FOOTER.size :])
        body = rest[: -_FOOTER.size][-length:]
        if not body or zlib.crc32(body) != checksum or (len(body) - 1 - body[0]) % _ENTRY.size:
            return None
        entries = list(map(MemberEnd._make, _ENTRY.iter_unpack(body[1 + body[0] :])))
        index = cls(body[1 : 1 + body[0]], entries)
        is_rising = all(
            a[0] < b[0] and a[1] < b[1]
            for a, b in zip([MemberEnd(), *entries], entries, strict=False)
        )
        return (
            index
            if entries and is_rising and entries[-1].stored + len(index.trailer(codec)) == size
            else None
        )
