"""Records that end in LF, CRLF or CR, except where Python's `csv` reads on.

That is inside a quoted field and after an escape. A quote opens a field only at the field's
start: anywhere else it is data. Unlike `csv`, it may follow a byte-order mark, which is what
joining files leaves there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_textstream.framing.alphabets import (
    Alphabet,
    DoubleByteAlphabet,
    Indexes,
    Units,
    true_places,
)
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
        separator: int | None,
        quote: int | None,
        escape: int | None,
        byte_order_mark: list[int],
    ) -> None:
        super().__init__(alphabet)
        self._line_feed = line_feed
        self._carriage_return = carriage_return
        self._separator = separator
        self._quote = quote
        self._escape = escape
        self._mark = byte_order_mark
        self._mark_prefixes = [byte_order_mark[: n + 1] for n in range(len(byte_order_mark))]
        self._ordinary = min({*range(6)} - {line_feed, carriage_return, separator, quote, escape})
        self.longest_end = 3 * alphabet.width

        states: list[list[int]] = [[]]
        if escape is not None:
            states.append([escape])
        if quote is not None:
            states += [[quote, *state] for state in states] + [[self._ordinary], [quote, quote]]
            states += self._mark_prefixes
        states += [[*state, carriage_return] for state in states]
        listable = not isinstance(alphabet, DoubleByteAlphabet)
        self.states = tuple(map(alphabet.spell, states)) if listable else None
        self.is_local = listable and quote is None

    def is_inside_quotes(self, state: bytes) -> bool:
        return len(self._quoting(self.alphabet.units(state)).toggles) % 2 == 1

    def scan(self, units: Units, final: bool) -> Scan:
        # A CR at the very end may yet turn out to be half of a CRLF.
        undecided = not final and len(units) > 0 and units[-1] == self._carriage_return
        if undecided:
            units = units[:-1]
        quoting = self._quoting(units)

        last_units = true_places((units == self._line_feed) | (units == self._carriage_return))
        is_feed = units[last_units] == self._line_feed
        following = units[np.minimum(last_units + 1, len(units) - 1)]
        last_units = last_units[is_feed | (following != self._line_feed)]
        breaks = last_units + 1

        last_units = last_units[np.searchsorted(quoting.toggles, last_units) % 2 == 0]
        if len(quoting.escaped):
            last_units = last_units[~np.isin(last_units, quoting.escaped)]
        before = np.maximum(last_units - 1, 0)
        is_pair = (units[last_units] == self._line_feed) & (units[before] == self._carriage_return)
        if len(quoting.escaped):
            is_pair &= ~np.isin(before, quoting.escaped)

        state = self._state_after(units, quoting) + [self._carriage_return] * int(undecided)
        return Scan(last_units - is_pair, last_units + 1, breaks, state)

    def _state_after(self, units: Units, quoting: _Quoting) -> list[int]:
        last_escaped = quoting.escaped[-4:].tolist()
        state = [self._escape] if self._escape is not None and len(units) in last_escaped else []
        if self._quote is None or not len(units):
            return state
        if len(quoting.toggles) % 2:
            return [self._quote, *state]
        if quoting.just_closed:
            return [self._quote, self._quote]
        tail = units[-len(self._mark) - 1 :].tolist()
        lead = next((each for each in self._mark_prefixes if tail[-len(each) :] == each), [])
        end = len(units) - len(lead) - 1
        starts_field = self._ends_field(units, np.array([end]))[0] and end not in last_escaped
        return state or ([*lead] if starts_field else [self._ordinary])

    def _ends_field(self, units: Units, places: Indexes) -> NDArray[np.bool_]:
        """Whether each place holds a separator or a line end, or is before the first unit."""
        found = units[places]
        is_end: NDArray[np.bool_] = (found == self._line_feed) | (found == self._carriage_return)
        is_end |= (found == self._separator) | (places < 0)
        return is_end

    def _places_before(self, units: Units, places: Indexes) -> Indexes:
        """Steps back from each place by one unit, and over a byte-order mark if one ends there."""
        before = places - 1
        if self._mark and len(marked := np.flatnonzero(units[before] == self._mark[-1])):
            marked = marked[places[marked] >= len(self._mark)]
            for distance, unit in enumerate(reversed(self._mark)):
                marked = marked[units[before[marked] - distance] == unit]
            before[marked] -= len(self._mark)
        return before

    def _quoting(self, units: Units) -> _Quoting:
        if self._escape is not None and (units == self._escape).any():
            return self._quoting_with_escapes(units)
        quotes = _NOWHERE if self._quote is None else true_places(units == self._quote)
        if not len(quotes):
            return _Quoting(_NOWHERE, _NOWHERE, False)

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

    def _quoting_with_escapes(self, units: Units) -> _Quoting:
        """What an escape does depends on the quotes before it, so this visits each in turn."""
        special = units == self._escape
        if self._quote is not None:
            special |= units == self._quote
        positions = np.flatnonzero(special)
        is_quote = units[positions] != self._escape
        before = self._places_before(units, positions)
        could_open = self._ends_field(units, before)

        toggles: list[int] = []
        escaped = [-2]
        closed = -2
        for at, quote, opens, previous in zip(
            positions.tolist(), is_quote.tolist(), could_open.tolist(), before.tolist(), strict=True
        ):
            if at == escaped[-1]:
                continue
            if not quote:
                if closed != at - 1:  # Straight after a closing quote, `csv` takes it as data.
                    escaped.append(at + 1)
            elif len(toggles) % 2:
                toggles.append(at)
                closed = at
            elif closed == at - 1 or (opens and escaped[-1] != previous):
                toggles.append(at)
        return _Quoting(
            np.array(toggles, np.intp), np.array(escaped[1:], np.intp), closed == len(units) - 1
        )
