"""A list that takes a tenth of the memory, for the hundreds of thousands of files in a bookmark."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Generic, TypeVar

_T = TypeVar("_T")
_AT_ONCE = 1000


class PackedList(Generic[_T]):
    """Can only be added to and iterated over. What it gives may be copies."""

    def __init__(self, items: Iterable[_T] = ()) -> None:
        self._packed: list[bytes] = []
        self._last: list[_T] = []
        self.extend(items)

    def append(self, item: _T) -> None:
        self._last.append(item)
        if len(self._last) == _AT_ONCE:
            self._packed.append(zlib.compress(pickle.dumps(self._last), 1))
            self._last = []

    def extend(self, items: Iterable[_T]) -> None:
        for item in items:
            self.append(item)

    def chunks(self) -> Iterator[list[_T]]:
        yield from (pickle.loads(zlib.decompress(each)) for each in self._packed)
        yield from [self._last] * bool(self._last)

    def __iter__(self) -> Iterator[_T]:
        return chain.from_iterable(self.chunks())
