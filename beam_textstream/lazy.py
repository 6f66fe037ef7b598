"""Elements that are made as they are used."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


class Lazy(Iterable[_T]):
    """Can be iterated over more than once, like a list, but holds none of its elements."""

    def __init__(self, iterate: Callable[[], Iterator[_T]]) -> None:
        self._iterate = iterate

    def __iter__(self) -> Iterator[_T]:
        return self._iterate()
