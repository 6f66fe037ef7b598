"""Hands out a feed's elements with no Python-level call for each, and knows the place.

Invariant: whatever is raised, even by a signal, the place is just after the last thing given.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, cycle, islice, repeat
from operator import call, length_hint
from typing import Any, Generic, NamedTuple

from beam_textstream.line_reader.feed import Emission, Failure, Feed, PositionT

# Few enough to stay in the processor's cache, and not to wake the garbage collector.
_AT_ONCE = 256


class _Handful(NamedTuple):
    run: Emission[Any]
    stop: int  # How many of the run's elements are used once these are.
    turns: Iterator[Iterator[Any]]  # Their iterator, once for each that is left.


class Handout(Generic[PositionT]):
    """`next` of this draws a handful from the feed and gives its first. `turns` gives the others.

    Attributes:
        rest: The turns of the current handful.
    """

    feed: Feed[PositionT]
    on_failure: Callable[[Failure], None]

    def __init__(self) -> None:
        self.rest: Iterator[Iterator[Any]] = iter(())
        self._handfuls: Generator[_Handful, None, None] | None = None
        self._start: PositionT | None = None
        self.go_to(None)

    def turns(self) -> Iterator[Iterator[Any]]:
        """Yields, for ever, the iterator to take the next element from.

        A plain chain of the elements would end for good at the first error, or at their end.
        """
        return chain.from_iterable(
            map(call, cycle([partial(repeat, self, 1), partial(getattr, self, "rest")]))
        )

    def place(self) -> PositionT | None:
        """Returns None if nothing has been asked of the feed yet."""
        if self._handful is None:
            return self._start
        run, stop, turns = self._handful
        place: PositionT = run.place_after(stop - length_hint(turns))
        return place

    def settled_place(self) -> PositionT:
        place = self.place()
        if place is None:
            place = self._start = self.feed.start()
        return place

    def go_to(self, place: PositionT | None, is_closed: bool = False) -> None:
        self._start = place
        self._handful: _Handful | None = None
        self.is_closed = is_closed
        deque(self.rest, maxlen=0)
        handfuls, self._handfuls = self._handfuls, None
        if handfuls is not None:
            handfuls.close()

    def __next__(self) -> Any:
        while not self.is_closed:
            try:
                self._handfuls = self._handfuls or _handfuls(self.feed.runs(self.settled_place()))
                handful = next(self._handfuls, None)
                if handful is not None and handful.stop:
                    first = next(next(handful.turns))
                    self._handful, self.rest = handful, handful.turns
                    return first
            except BaseException:
                self.go_to(self.place())  # The next call tries the same place again.
                raise
            if handful is None:
                raise StopIteration
            self._handful = handful
            if handful.run.failure is not None:
                self.on_failure(handful.run.failure)
        raise ValueError("the LineReader is closed")


def _handfuls(runs: Generator[Emission[Any], None, None]) -> Generator[_Handful, None, None]:
    with closing(runs):
        for run in runs:
            elements, stop = iter(run.elements), 0
            while run.length is None and (some := list(islice(elements, _AT_ONCE))):
                stop += len(some)
                yield _Handful(run, stop, repeat(iter(some), len(some)))
            if not stop:
                yield _Handful(run, run.length or 0, repeat(elements, run.length or 0))
