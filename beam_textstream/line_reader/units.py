"""Three ways to number the work of a listing. None opens a file, or depends on the shards."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from beam_textstream.files import File
from beam_textstream.line_reader.permutations import permutation
from beam_textstream.line_reader.work import even_share
from beam_textstream.options import MIB


class Piece(NamedTuple):
    """Some stored bytes of one file. If the file cannot be cut, it all goes with the first byte."""

    unit: int  # The first that it covers.
    file: int
    start: int = 0
    stop: int | None = None  # None at the end of the file.


class Files:
    """A unit is a file."""

    def __init__(self, files: Sequence[File]) -> None:
        self._count = len(files)

    def share(self, index: int, count: int) -> range:
        return range(index, self._count, count)

    def pieces(self, units: range) -> Iterator[Piece]:
        return map(Piece, units, units)


class Bytes:
    """A unit is a stored byte, with the files laid end to end."""

    def __init__(self, files: Sequence[File]) -> None:
        self._edges = [0, *accumulate(_sizes(files))]

    def share(self, index: int, count: int) -> range:
        return even_share(self._edges[-1], index, count)

    def pieces(self, units: range) -> Iterator[Piece]:
        unit = units.start
        while unit < units.stop:
            file = bisect_right(self._edges, unit) - 1
            first, end = self._edges[file : file + 2]
            yield Piece(unit, file, unit - first, units.stop - first if units.stop < end else None)
            unit = end


class Chunks:
    """A unit is a chunk of a file, in an order that the seed fixes.

    Attributes:
        chunk_bytes: A power of two, so that chunks start at the access points of a plain file.
    """

    def __init__(self, files: Sequence[File], seed: int) -> None:
        sizes = np.array(_sizes(files), np.int64)
        step = self.chunk_bytes = _chunk_bytes(int(sizes.sum()))
        counts = -(-sizes // step)
        owners = np.repeat(np.arange(len(sizes)), counts)
        starts = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]) * step

        # First chunks are spread evenly, as each may stand for a whole file that cannot be cut.
        when = np.empty(len(owners))
        for is_first in (True, False):
            chosen = (starts == 0) == is_first
            count = int(chosen.sum())
            when[chosen] = (permutation(count, seed, is_first) + 0.5) / max(count, 1)
        order = np.argsort(when, kind="stable")
        self._files, self._starts = owners[order], starts[order]
        self._rests = sizes[self._files] - self._starts
        self._edges = np.append(0, np.cumsum(np.minimum(self._rests, step)))

    def share(self, index: int, count: int) -> range:
        share = even_share(int(self._edges[-1]), index, count)
        return range(*np.searchsorted(self._edges, [share.start, share.stop]).tolist())

    def pieces(self, units: range) -> Iterator[Piece]:
        return map(self.piece, units)

    def piece(self, unit: int) -> Piece:
        # From an access point, a reader sees the records that start from the next byte on.
        start, step = int(self._starts[unit]), self.chunk_bytes
        stop = start + step + 1 if self._rests[unit] > step else None
        return Piece(unit, int(self._files[unit]), start and start + 1, stop)


def _chunk_bytes(total: int) -> int:
    """Many chunks make shards even, but opening one costs as much as reading a quarter MiB."""
    wanted = max(min(total // 512, MIB), total // 8192, 4096)
    return min(1 << (wanted - 1).bit_length(), 8 * MIB)


def _sizes(files: Sequence[File]) -> list[int]:
    """An empty file needs an owner too. The size of a stream is only a guess, and may be 0."""
    return [max(file.stat.size, 1) for file in files]
