"""Records that end in LF, CRLF or CR, except where Python's `csv` reads on.

That is inside a quoted field and after an escape. A quote opens a field only at the field's
start: anywhere else it is data. Unlike `csv`, it may follow a byte-order mark, which is what
joining files leaves there. In a comment, quotes and escapes are data too.
"""

import sys
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_textstream.framing.alphabets import Alphabet, DoubleByteAlphabet, Indexes, Units
from beam_textstream.framing.bitmaps import bitmap_of, places_of, set_places
from beam_textstream.framing.framer import Framer, Scan

_NOWHERE: Indexes = np.empty(0, np.intp)


class _Quoting(NamedTuple):
    toggles: Indexes  # Where the text goes into quotes, out again, in again and so on.
    escaped: Indexes
    just_closed: bool  # Whether the last unit closed a field, so that a quote would reopen it.


class NewlineFramer(Framer):
    """Universal newlines, with optional quoting and escaping."""

    state_places_stops = True  # The CR of a CRLF waits in the state.

    def __init__(
        self,
        alphabet: Alphabet,
        *,
        line_feed: int,
        carriage_return: int,
        separator: list[int],
        quote: int | None,
        escape: int | None,
        byte_order_mark: list[int],
        comment: list[int],
        padding: int | None,
    ) -> None:
        super().__init__(alphabet)
        self._line_feed = line_feed
        self._carriage_return = carriage_return
        self._separator = separator
        self._quote = quote
        self._escape = escape
        self._mark = byte_order_mark
        self._comment = comment
        self._padding = padding
        taken = {line_feed, carriage_return, quote, escape, *separator, *comment}
        self._ordinary = next(unit for unit in count() if unit not in taken)
        self.longest_end = 3 * alphabet.width
        # Only where it matters is the start of a field told from that of a record.
        self._field_start = separator if comment or len(separator) > 1 else []

        states: list[list[int]] = [[], *_prefixes(comment)]
        if escape is not None:
            states.append([escape])
        if quote is not None:
            states += [[quote], [self._ordinary], [quote, quote], self._field_start]
            states += [[quote, escape]] if escape is not None else []
            states += [[*self._field_start, *each] for each in _prefixes(byte_order_mark)]
            states += [[self._ordinary, *each] for each in _prefixes(separator[:-1])]
        elif comment:
            states.append([self._ordinary])
        states += [[*state, carriage_return] for state in states]
        listable = not isinstance(alphabet, DoubleByteAlphabet)
        self.states = tuple(dict.fromkeys(map(alphabet.spell, states))) if listable else None
        self.is_local = listable and quote is None and not comment

    def is_inside_quotes(self, state: bytes) -> bool:
        return len(self._quoting(self.alphabet.units(state)).toggles) % 2 == 1

    def scan(self, units: Units, final: bool) -> Scan:
        # A CR at the very end may yet turn out to be half of a CRLF.
        undecided = not final and len(units) > 0 and units[-1] == self._carriage_return
        if undecided:
            units = units[:-1]
        quoting = self._quoting(units)

        stops, breaks = self._line_ends(units)
        ends = breaks
        if len(quoting.toggles):
            is_outside = _outside_quotes(stops, quoting.toggles)
            stops, ends = stops[is_outside], ends[is_outside]
        if len(quoting.escaped):
            # An escape takes one unit, so the LF of a CRLF still ends the record.
            stops = stops + np.isin(stops, quoting.escaped)
            stops, ends = stops[stops < ends], ends[stops < ends]

        begun = units[ends[-1] if len(ends) else 0 :][: len(self._comment)].tolist()
        may_be_comment = self._comment and begun == self._comment[: len(begun)]
        state = begun if may_be_comment else self._state_after(units, quoting)
        state += [self._carriage_return] * int(undecided)
        return Scan(stops, ends, breaks, state)

    def _line_ends(self, units: Units) -> tuple[Indexes, Indexes]:
        """Where each LF, CRLF or CR starts, and where it ends."""
        feeds, returns = places_of(units, self._line_feed), bitmap_of(units, self._carriage_return)
        if not returns.any():
            return feeds, feeds + 1
        is_pair = units.take(feeds - 1, mode="clip") == self._carriage_return
        starts, ends, lone = feeds - is_pair, feeds + 1, set_places(returns)
        if len(lone) == np.count_nonzero(is_pair):
            return starts, ends
        lone = lone[units.take(lone + 1, mode="clip") != self._line_feed]
        places = np.searchsorted(starts, lone)
        return np.insert(starts, places, lone), np.insert(ends, places, lone + 1)

    def _state_after(self, units: Units, quoting: _Quoting) -> list[int]:
        last_escaped = quoting.escaped[-4:].tolist()
        state = [self._escape] if self._escape is not None and len(units) in last_escaped else []
        if self._quote is None or not len(units):
            return state or [self._ordinary] * bool(self._comment)
        if len(quoting.toggles) % 2:
            return [self._quote, *state]
        if quoting.just_closed:
            return [self._quote, self._quote]
        if state:
            return state
        lead = _longest_suffix(units, self._mark)
        end = self._before_padding(units, np.array([len(units) - len(lead) - 1]))
        if self._ends_field(units, end, quoting.escaped)[0]:
            return [*self._field_start, *lead]
        begun = _longest_suffix(units, self._separator[:-1])
        return [self._ordinary, *([] if len(units) - len(begun) in quoting.escaped else begun)]

    def _ends_field(
        self, units: Units, places: Indexes, escaped: Indexes = _NOWHERE
    ) -> NDArray[np.bool_]:
        """Whether a separator or a line end ends at each place, or it is before the first unit."""
        found, starts = units[places], places - len(self._separator) + 1
        is_end: NDArray[np.bool_] = (found == self._line_feed) | (found == self._carriage_return)
        is_separator = (starts >= 0) & bool(self._separator)
        for distance, unit in enumerate(self._separator):
            is_separator &= units.take(starts + distance, mode="clip") == unit
        if len(escaped):
            is_end &= ~np.isin(places, escaped)
            is_separator &= ~np.isin(starts, escaped)
        is_end |= is_separator | (places < 0)
        return is_end

    def _before_padding(self, units: Units, places: Indexes) -> Indexes:
        """Steps back from each place to the nearest unit that is no padding."""
        if self._padding is None or not (units[places] == self._padding).any():
            return places
        solid = np.append(-1, np.flatnonzero(units != self._padding))
        nearest: Indexes = solid[np.searchsorted(solid, places, "right") - 1]
        return nearest

    def _places_before(self, units: Units, places: Indexes) -> Indexes:
        """Steps back from each place by one unit, and over a byte-order mark if one ends there."""
        before = places - 1
        if self._mark and len(marked := np.flatnonzero(units[before] == self._mark[-1])):
            marked = marked[places[marked] >= len(self._mark)]
            for distance, unit in enumerate(reversed(self._mark)):
                marked = marked[units[before[marked] - distance] == unit]
            before[marked] -= len(self._mark)
        return self._before_padding(units, before)

    def _comment_lines(self, units: Units) -> tuple[Indexes, Indexes]:
        """Where the lines start and end that are comments, unless they lie inside a record."""
        if not self._comment:
            return _NOWHERE, _NOWHERE
        ends = places_of(units, self._line_feed, self._carriage_return)
        starts = np.append(0, ends + 1)
        starts = starts[starts + len(self._comment) <= len(units)]
        for distance, unit in enumerate(self._comment):
            starts = starts[units[starts + distance] == unit]
        return starts, np.append(ends, len(units))[np.searchsorted(ends, starts)]

    def _quoting(self, units: Units) -> _Quoting:
        quotes = _NOWHERE if self._quote is None else places_of(units, self._quote)
        starts, stops = self._comment_lines(units)
        is_in_comment = np.searchsorted(quotes, starts) < np.searchsorted(quotes, stops)
        if is_in_comment.any() or (self._escape is not None and (units == self._escape).any()):
            return self._quoting_in_turn(
                units, dict(zip(starts.tolist(), stops.tolist(), strict=True))
            )
        if not len(quotes):
            return _Quoting(_NOWHERE, _NOWHERE, False)

        if self._alternate(units, quotes):
            return _Quoting(quotes, _NOWHERE, len(quotes) % 2 == 0 and quotes[-1] == len(units) - 1)

        # An even run of quotes changes nothing. An odd run flips the state if it stands where
        # a field could start; anywhere else it either closes a field or is data.
        firsts = np.flatnonzero(np.diff(quotes, prepend=-2) != 1)
        runs = quotes[firsts]
        is_odd = np.diff(firsts, append=len(quotes)) % 2 == 1
        could_open = self._ends_field(units, self._places_before(units, runs))
        flips = np.cumsum(is_odd & could_open)
        flips_at_last_close = np.maximum.accumulate(np.where(is_odd & ~could_open, flips, 0))
        inside_after = (flips - flips_at_last_close) % 2 == 1
        inside_before = np.append(False, inside_after[:-1])
        just_closed = (
            quotes[-1] == len(units) - 1
            and not inside_after[-1]
            and (inside_before[-1] or could_open[-1])
        )
        return _Quoting(runs[inside_after != inside_before], _NOWHERE, bool(just_closed))

    def _alternate(self, units: Units, quotes: Indexes) -> bool:
        """Whether no quote is data: every other one starts a field, or doubles the one before."""
        opening = quotes[::2]
        can_open = self._ends_field(units, self._places_before(units, opening))
        can_open[1:] |= opening[1:] - 1 == quotes[1:-1:2]
        return bool(can_open.all())

    def _quoting_in_turn(self, units: Units, comments: dict[int, int]) -> _Quoting:
        """What an escape or a comment does depends on the quotes before it, so each is visited."""
        special = np.isin(units, [each for each in (self._quote, self._escape) if each is not None])
        special[list(comments)] = True
        positions = np.flatnonzero(special)
        before = self._places_before(units, positions)
        could_open = self._ends_field(units, before)
        is_line_end = np.isin(units[before], (self._line_feed, self._carriage_return))
        field_ends = np.where(is_line_end, before, before - len(self._separator) + 1)

        toggles: list[int] = []
        escaped, closed, comment_stop = [-sys.maxsize], -2, 0
        for at, unit, opens, field_end in zip(
            *(each.tolist() for each in (positions, units[positions], could_open, field_ends)),
            strict=True,
        ):
            if at == escaped[-1] or at < comment_stop:
                continue
            if at in comments:
                if not len(toggles) % 2 and escaped[-1] != at - 1:
                    comment_stop = comments[at]
            elif unit == self._escape:
                if closed != at - 1:  # Straight after a closing quote, `csv` takes it as data.
                    escaped.append(at + 1)
            elif len(toggles) % 2:
                toggles.append(at)
                closed = at
            elif closed == at - 1 or (opens and escaped[-1] != field_end):
                toggles.append(at)
        return _Quoting(
            np.array(toggles, np.intp), np.array(escaped[1:], np.intp), closed == len(units) - 1
        )


def _outside_quotes(places: Indexes, toggles: Indexes) -> NDArray[np.bool_]:
    """Whether an even number of toggles comes before each place."""
    edges = np.concatenate(([0], np.searchsorted(places, toggles), [len(places)]))
    is_outside = np.zeros(len(toggles) + 1, np.bool_)
    is_outside[::2] = True
    return is_outside.repeat(edges[1:] - edges[:-1])


def _prefixes(mark: list[int]) -> list[list[int]]:
    return [mark[: length + 1] for length in range(len(mark))]


def _longest_suffix(units: Units, mark: list[int]) -> list[int]:
    """The most of a mark that the units end with."""
    tail = units[-len(mark) :].tolist() if mark else []
    return next((each for each in reversed(_prefixes(mark)) if tail[-len(each) :] == each), [])
