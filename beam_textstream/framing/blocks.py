"""A run of whole records, and its text. The work on a block is done in C, not line by line."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from operator import methodcaller
from typing import Any

import numpy as np

from beam_textstream.framing import encodings
from beam_textstream.framing.delimited import ByteFramer
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.framer import Bounds
from beam_textstream.lazy import Lazy

# `split` looks at every character, so slicing overtakes it when records are longer than this.
_SLICE_FROM_BYTES = 400
# Lines made this few at a time are still in the processor's cache when they are used.
PIECE_BYTES = 32 * 1024


@dataclasses.dataclass(slots=True)
class Block:
    """Whole records as they lie in the decompressed file.

    A last record that has no delimiter is always a block of its own, with `lines` at 0.
    """

    dialect: Dialect
    data: bytes
    offset: int
    line: int | None  # The number of the first record, if it is known.
    records: int
    lines: int  # Numbered lines that end in the block.
    # Not an argument, so that `replace` does not carry it over to other data.
    known_bounds: Bounds | None = dataclasses.field(default=None, init=False, compare=False)

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    @property
    def next_line(self) -> int | None:
        return None if self.line is None else self.line + self.lines

    def bounds(self) -> Bounds:
        if self.known_bounds is None:
            self.known_bounds = self.dialect.framer.bounds(self.data)
        return self.known_bounds

    def slice(self, first: int, stop: int) -> "Block":
        """Returns the records from `first` up to `stop`, of which there must be at least one."""
        bounds = self.bounds()
        start, lines_before = int(bounds.starts[first]), int(bounds.lines[first])
        return Block(
            self.dialect,
            self.data[start : bounds.ends[stop - 1]],
            self.offset + start,
            None if self.line is None else self.line + lines_before,
            stop - first,
            int(bounds.lines[stop]) - lines_before,
        )

    def before(self, offset: int) -> "Block":
        """Returns the records that start before `offset`, which must include the first."""
        if offset >= self.end:
            return self
        return self.slice(0, int(np.searchsorted(self.bounds().starts, offset - self.offset)))

    def partition(self, singled: Iterable[int]) -> Iterator[tuple["Block", bool]]:
        """Yields each singled-out record alone with True, and the runs between with False."""
        first = 0
        for index in singled:
            if index > first:
                yield self.slice(first, index), False
            yield self.slice(index, index + 1), True
            first = index + 1
        if first < self.records:
            yield self.slice(first, self.records), False

    def offsets(self) -> Iterable[int]:
        if self.records == 1:
            return [self.offset]
        return (self.bounds().starts.astype(np.int64, copy=False) + self.offset).data

    def line_numbers(self) -> Iterable[int | None]:
        if self.line is None:
            return [None] * self.records
        if self.lines == self.records or self.records == 1:
            return range(self.line, self.line + self.records)
        numbers: list[int] = (self.bounds().lines[:-1] + self.line).tolist()
        return numbers

    def texts(self, keep_ends: bool = False, errors: str = "strict") -> Iterable[Any]:
        """Returns each record as `str`, or as `bytes` if there is no encoding.

        They can be iterated over more than once.

        Raises:
            UnicodeDecodeError: At once, under `errors="strict"`, if any record is bad.
        """
        encoding = self.dialect.encoding
        try:
            if not keep_ends and (lines := self._split_in_pieces()) is not None:
                return lines
            whole = self.data if encoding is None else self.data.decode(self._codec(encoding))
        except UnicodeDecodeError:
            # One at a time, so that a record's text never depends on its neighbours.
            return self._decode_each(keep_ends, errors)
        if not keep_ends and (pieces := self._split(whole)) is not None:
            return pieces
        width = encodings.unit_width(encoding)
        if len(whole) * width != len(self.data):
            return self._decode_each(keep_ends, errors)
        return list(_slices(whole, self.bounds(), keep_ends, width))

    def raw_records(self, keep_ends: bool) -> Iterator[bytes]:
        return _slices(self.data, self.bounds(), keep_ends, 1)

    def _decode_each(self, keep_ends: bool, errors: str) -> list[str]:
        records = self.raw_records(keep_ends)
        return list(map(str, records, repeat(str(self.dialect.encoding)), repeat(errors)))

    def _codec(self, encoding: str) -> str:
        """A code page decodes ten times slower than Latin-1, which often agrees with it."""
        if encoding != "utf-8" and (span := _differs_from_latin_1(encoding)):
            distances = np.frombuffer(self.data, np.uint8) - np.uint8(span.start)
            if distances.min() >= len(span):
                return "latin-1"
        return encoding

    def _suits_split(self) -> bool:
        return self.lines == self.records and len(self.data) <= _SLICE_FROM_BYTES * self.records

    def _split_in_pieces(self) -> Iterable[Any] | None:
        """Returns the records if each ends in a bare line feed, so that no count needs checking.

        Pieces are decoded apart, as one wide character widens all the text that it is in.
        """
        data, dialect = self.data, self.dialect
        if len(data) <= PIECE_BYTES or type(dialect.framer) is not ByteFramer:
            return None
        if not dialect.takes_crlf or not self._suits_split() or dialect.encode("\r") in data:
            return None
        views = _pieces(data, dialect.encode("\n"))
        if dialect.encoding is None:
            pieces: list[Any] = list(map(bytes, views))
        else:
            pieces = list(map(str, views, repeat(self._codec(dialect.encoding))))
        split = methodcaller("split", _as_found(dialect, "\n"))
        return Lazy(lambda: chain.from_iterable(map(split, pieces)))

    def _split(self, whole: Any) -> Iterable[Any] | None:
        """Returns the records if plain `split` provably finds the ones that the framer found."""
        if not self.lines:
            return [whole]
        if not self._suits_split():
            return None
        dialect = self.dialect
        delimiter = _as_found(dialect, dialect.delimiter or dialect.newline)
        if dialect.takes_crlf and _as_found(dialect, "\r") in whole:
            if dialect.escapechar is not None:
                return None
            delimiter = _as_found(dialect, "\r\n")
        if not delimiter:
            return None
        pieces: list[Any] = whole.split(delimiter)
        return pieces if len(pieces) == self.records + 1 and not pieces.pop() else None


def _pieces(data: bytes, line_feed: bytes) -> Iterator[memoryview]:
    """Cuts data that ends in a line feed at some of them, which are left out."""
    view, start, last = memoryview(data), 0, len(data) - 1
    while start <= last:
        stop = data.index(line_feed, min(start + PIECE_BYTES, last))
        yield view[start:stop]
        start = stop + 1


@functools.cache
def _differs_from_latin_1(encoding: str) -> range:
    """Returns a range of bytes outside which the two agree, or nothing if that is no help."""
    differing = [b for b in range(256) if bytes([b]).decode(encoding, "replace") != chr(b)]
    return range(differing[0], differing[-1] + 1) if differing and differing[0] >= 128 else range(0)


@functools.lru_cache(maxsize=256)
def _as_found(dialect: Dialect, mark: str | bytes) -> str | bytes:
    """Returns a mark as it appears in a decoded block; empty if it is not text."""
    encoded = dialect.encode(mark)
    if dialect.encoding is None:
        return encoded
    try:
        return encoded.decode(dialect.encoding)
    except UnicodeDecodeError:
        return ""


def _slices(whole: Any, bounds: Bounds, keep_ends: bool, width: int) -> Iterator[Any]:
    stops = bounds.ends if keep_ends else bounds.stops
    spans = map(slice, (bounds.starts // width).tolist(), (stops // width).tolist())
    return map(whole.__getitem__, spans)
