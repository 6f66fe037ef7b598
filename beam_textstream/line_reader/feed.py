"""What a `LineReader` needs from a way of reading."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from beam_textstream.errors import Fault
from beam_textstream.read.batch import Batch

Place = TypeVar("Place")


class Failure(NamedTuple):
    fault: Fault
    batch: Batch


class Run(NamedTuple, Generic[Place]):
    """Elements that come one after another, or a failure, or nothing but a move of the place.

    Attributes:
        place_after: Where to resume once so many elements are used. It does no I/O, and stays true
            after later runs are drawn. It is asked about 0 only if there are no elements.
        length: How many elements there are. It saves a copy of them, but may be set only if
            iterating over them runs no Python code, where a signal could land.
    """

    place_after: Callable[[int], Place]
    elements: Iterable[Any] = ()
    failure: Failure | None = None
    length: int | None = None

    @classmethod
    def to(cls, place: Place) -> "Run[Place]":
        return cls(lambda _: place)


class Feed(Protocol[Place]):
    """A way of reading. A feed and its places can be pickled, and a place never changes."""

    def start(self) -> Place:
        """Returns the place before the first element."""

    def runs(self, place: Place) -> Generator[Run[Place], None, None]:
        """Yields all that follows a place. If it raises, it is called again from the last one."""

    def save(self, place: Place) -> dict[str, Any]:
        """Returns a place as a JSON-safe state."""

    def load(self, state: Mapping[str, Any]) -> Place:
        """Returns the place in a state, or raises if reading could not go on exactly from it."""
