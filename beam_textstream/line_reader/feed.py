"""What a `LineReader` needs from a way of reading."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from beam_textstream.errors import Fault
from beam_textstream.read.batch import Batch

PositionT = TypeVar("PositionT")


class Failure(NamedTuple):
    fault: Fault
    batch: Batch


class Emission(NamedTuple, Generic[PositionT]):
    """Elements that come one after another, or a failure, or nothing but a move of the place.

    Attributes:
        place_after: Where to resume once so many elements are used. It does no I/O, and stays true
            after later runs are drawn. It is asked about 0 only if there are no elements.
        length: How many elements there are. It saves a copy of them, but may be set only if
            iterating over them runs no Python code, where a signal could land.
    """

    place_after: Callable[[int], PositionT]
    elements: Iterable[Any] = ()
    failure: Failure | None = None
    length: int | None = None

    @classmethod
    def to(cls, place: PositionT) -> "Emission[PositionT]":
        return cls(lambda _: place)


class Feed(Protocol[PositionT]):
    """A way of reading. A feed and its places can be pickled, and a place never changes."""

    def start(self) -> PositionT:
        """Returns the place before the first element."""

    def runs(self, place: PositionT) -> Generator[Emission[PositionT], None, None]:
        """Yields all that follows a place. If it raises, it is called again from the last one."""

    def save(self, place: PositionT) -> dict[str, Any]:
        """Returns a place as a JSON-safe state."""

    def load(self, state: Mapping[str, Any]) -> PositionT:
        """Returns the place in a state, or raises if reading could not go on exactly from it."""
