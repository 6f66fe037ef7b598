"""What a shard has left to read, in units whose numbers are the same for any count of shards."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple


class FileVersion(NamedTuple):
    """A file as it was when a record was taken from it. It tells growth from other changes."""

    path: str
    size: int
    version: str | None
    sample: int | None
    text_bytes: int | None = None  # Of that record, which its writer may not have finished.


class FilePosition(NamedTuple):
    """How far a file has been read: up to `skip` records past the one that starts at `offset`."""

    file: int  # Its index in the listing.
    offset: int = 0
    line: int | None = 1
    skip: int = 0
    seen: FileVersion | None = None


class UnitRange(NamedTuple):
    """Units to be read in turn. `progress` counts only if its file is that of the first."""

    units: range
    progress: FilePosition | None = None


UnitRanges = tuple[UnitRange, ...]


class Window(NamedTuple):
    """Shuffled records, of which some are given. Drawing on `unit_ranges` makes them again."""

    unit_ranges: UnitRanges
    size: int
    given: int


class Work(NamedTuple):
    left: UnitRanges
    windows: tuple[Window, ...] = ()


def split(unit_ranges: UnitRanges, count: int) -> tuple[UnitRanges, UnitRanges]:
    """Returns the first `count` units, and the others. A file may lie across the cut."""
    head, tail = [], []
    for units, progress in unit_ranges:
        head.append(UnitRange(units[:count], progress))
        tail.append(UnitRange(units[count:], progress))
        count = max(count - len(units), 0)
    return without_empty(head), without_empty(tail)


def without_empty(unit_ranges: Iterable[UnitRange]) -> UnitRanges:
    return tuple(unit_range for unit_range in unit_ranges if unit_range.units)


def even_share(total: int, index: int, count: int) -> range:
    return range(total * index // count, total * (index + 1) // count)


def share_out(works: Sequence[Work], count: int) -> Iterator[Work]:
    """Cuts only between shares, so the unit_ranges of all shards grow by fewer than `count`."""
    left = tuple(chain.from_iterable(work.left for work in works))
    windows = tuple(chain.from_iterable(work.windows for work in works))
    total = sum(len(unit_range.units) for unit_range in left)
    for index in range(count):
        share, left = split(left, len(even_share(total, index, count)))
        yield Work(share, windows[index::count])
