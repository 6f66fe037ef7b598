"""What a shard has left to read, in units whose numbers are the same for any count of shards."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple


class Seen(NamedTuple):
    """A file as it was when a record was taken from it. It tells growth from other changes."""

    path: str
    size: int
    version: str | None
    sample: int | None
    text_bytes: int | None = None  # Of that record, which its writer may not have finished.


class Progress(NamedTuple):
    """How far a file has been read: up to `skip` records past the one that starts at `offset`."""

    file: int  # Its index in the listing.
    offset: int = 0
    line: int | None = 1
    skip: int = 0
    seen: Seen | None = None


class Stretch(NamedTuple):
    """Units to be read in turn. `progress` counts only if its file is that of the first."""

    units: range
    progress: Progress | None = None


Stretches = tuple[Stretch, ...]


class Window(NamedTuple):
    """Shuffled records, of which some are given. Drawing on `stretches` makes them again."""

    stretches: Stretches
    size: int
    given: int


class Work(NamedTuple):
    left: Stretches
    windows: tuple[Window, ...] = ()


def split(stretches: Stretches, count: int) -> tuple[Stretches, Stretches]:
    """Returns the first `count` units, and the others. A file may lie across the cut."""
    head, tail = [], []
    for units, progress in stretches:
        head.append(Stretch(units[:count], progress))
        tail.append(Stretch(units[count:], progress))
        count = max(count - len(units), 0)
    return without_empty(head), without_empty(tail)


def without_empty(stretches: Iterable[Stretch]) -> Stretches:
    return tuple(stretch for stretch in stretches if stretch.units)


def even_share(total: int, index: int, count: int) -> range:
    return range(total * index // count, total * (index + 1) // count)


def share_out(works: Sequence[Work], count: int) -> Iterator[Work]:
    """Cuts only between shares, so the stretches of all shards grow by fewer than `count`."""
    left = tuple(chain.from_iterable(work.left for work in works))
    windows = tuple(chain.from_iterable(work.windows for work in works))
    total = sum(len(stretch.units) for stretch in left)
    for index in range(count):
        share, left = split(left, len(even_share(total, index, count)))
        yield Work(share, windows[index::count])
