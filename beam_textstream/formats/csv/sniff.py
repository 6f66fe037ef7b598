"""Finds a CSV file's separator and header in a sample. Nothing here does I/O.

`sniff` gives one reading, or the rivals that the sample cannot choose between. The evidence for a
header is a *typed* column: numbers, dates or the like, below a name that is none.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

SEARCHED_RECORDS = 100
_JUDGED_ROWS = 30
_VALUE = re.compile(
    r"[-+\u2212(]?[$€£]? ?\.?\d[\d.,'’ \xa0]*(?:[eE][-+]?\d+)? ?[%€)]?"
    r"|\d{1,4}[-/.:]\d\d?[-/.:\d ,TZ+]*(?:[AP]M|UTC)?"
    r"|(?:\d\d?[-/ ][A-Za-z]{3,9}[-/ ]|[A-Za-z]{3,9} \d\d?,? )\d{4}(?: .*)?"
    r"|(?i:true|false)|[\w.+-]+@[\w-]+\.[\w.]+|https?://\S+|[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = frozenset(("", "-", "?", "na", "n/a", "nan", "none", "null", "\\n", "#n/a"))


class Row(NamedTuple):
    """A record that is not blank, as it is under one separator."""

    number: int  # Among all the sample's records.
    text: str
    cells: tuple[str, ...]  # Without their padding.
    is_padded: bool = False
    is_malformed: bool = False

    @property
    def used(self) -> int:
        """The cells up to the last that is not empty."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def is_lone(self) -> bool:
        return sum(map(bool, self.cells)) <= 1

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#") and self.cells[0] != "#"


class Reading(NamedTuple):
    """One way to read a file: `rows[top]` is the header, or else the first row."""

    separator: str
    rows: Sequence[Row]
    top: int
    has_header: bool = True
    ragged: bool = False

    @property
    def first(self) -> Row:
        return self.rows[self.top]

    @property
    def body(self) -> list[Row]:
        below = self.rows[self.top + self.has_header :]
        return [row for row in below if not row.is_comment][:_JUDGED_ROWS]

    @property
    def width(self) -> int:
        """How many fields the rows have."""
        if self.has_header:
            return len(self.first.cells) + self.has_row_names
        widths = [len(row.cells) for row in self.body or [self.first]]
        return max(widths) if self.ragged else Counter(widths).most_common(1)[0][0]

    @property
    def has_row_names(self) -> bool:
        """Whether each row begins with a name that the header lacks, as R writes them."""
        body, wider = self.body, len(self.first.cells) + 1
        if not self.has_header or not body or any(len(row.cells) != wider for row in body):
            return False
        is_quoted = all(row.text.startswith('"') for row in (self.first, *body))
        is_usual = self.separator == " " or (self.separator == "\t" and len(body) > 2 < wider)
        are_names = len({row.cells[0] for row in body}) == len(body)
        is_plausible = is_usual or (is_quoted and wider > 2)
        return is_plausible and are_names and any(row.cells[-1] for row in body)

    @property
    def fitting(self) -> list[Row]:
        width = self.width
        least = 0 if self.ragged else self.first.used if self.has_header else width
        return [
            row
            for row in self.body
            if least <= len(row.cells) and row.used <= width and not row.is_malformed
        ]

    @property
    def misfits(self) -> float:
        """The share of rows that it cannot read."""
        return 1 - len(self.fitting) / len(body) if (body := self.body) else 0

    @property
    def titles(self) -> list[Row]:
        return [row for row in self.rows[: self.top] if not row.is_comment]

    @property
    def names(self) -> tuple[str, ...]:
        return ("",) * self.has_row_names + self.first.cells

    def typed(self, rows: Sequence[Row] | None = None, share: float = 0.6) -> list[int]:
        """The columns in which that share of the cells are values."""
        rows, found = self.fitting if rows is None else rows, []
        for place in range(self.width):
            cells = [cell for row in rows if not _is_missing(cell := _cell(row, place))]
            if cells and sum(map(_is_value, cells)) >= share * len(cells):
                found.append(place)
        return found

    @property
    def is_proven(self) -> bool:
        """Whether the header names a typed column, so that it cannot be one of the rows."""
        if not self.has_header:
            return len(self.typed()) == self.width
        names = self.names
        named = [names[place] for place in self.typed() if not _is_missing(names[place])]
        values = [name for name in named if _holds_value(name)]
        years = [int(name) for name in values if _YEAR.fullmatch(name)]
        if len(years) == len(values) > 1 and all(0 < b - a <= 10 for a, b in pairwise(years)):
            return not all(any(map(_YEAR.fullmatch, row.cells)) for row in self.fitting)
        if values and self.misfits:
            return False
        return len(named) > len(values) == len(set(filter(_is_value, values)))


Matcher = Callable[[Row], tuple[int, bool]]
"""How many of a schema's columns a row names, and whether the required ones are among them."""


def sniff(
    tables: Mapping[str, Sequence[Row]], header: bool | None, ragged: bool, width: int | None = None
) -> list[Reading]:
    """Reads by shape. The first table is under the separator that a lone column is given.

    Args:
        tables: The sample's rows under each separator that is possible.
        width: How many columns a file with no header is to have.
    """
    firsts = [Reading(s, rows, 0, header is not False, ragged) for s, rows in tables.items()]
    if header is None:
        found = [readings for each in firsts if (readings := _table_in(each))]
    else:
        found = [[each] for each in firsts if each.width > 1]
        found = [each for each in found if each[0].width == width] or found * (width != 1)
    if not found:
        return _lone_column(firsts[0]) if header is None else firsts[:1]
    best = [each for each in found if not any(_beats(o[0], each[0]) for o in found if o != each)]
    return best[0] if len(best) == 1 else [each[0] for each in best or found]


def by_names(
    tables: Mapping[str, Sequence[Row]], header: bool | None, wanted: int, matches: Matcher
) -> list[Reading]:
    """Reads by the names of a schema with `wanted` columns. Returns nothing if no row has them."""
    found = [
        (count, Reading(separator, rows, top))
        for separator, rows in tables.items()
        for top, row in enumerate(rows)
        if row.number < SEARCHED_RECORDS
        for count, is_enough in [matches(row)]
        if count and is_enough
    ]
    if not found:
        return []
    count, best = min(found, key=lambda each: (-each[0], each[1].first.number))
    typed = best.typed()
    is_data = count < wanted and not best.is_proven and _has_values(best.first, typed)
    above = best.rows[best.top - 1] if best.top and not _is_apart(best, best.top - 1) else None
    if above and not above.is_comment and len(above.cells) == best.width:
        is_title = above.is_lone and best.width > 1
        is_row = all(_is_value(c) or _is_missing(c) for c in map(above.cells.__getitem__, typed))
        is_data |= is_row and not is_title and (count < wanted or _has_values(above, typed))
    is_doubted = is_data and header is None
    return [best, best._replace(top=0, has_header=False)] if is_doubted else [best]


def _table_in(start: Reading) -> list[Reading]:
    """Returns the readings that have several columns under one separator, the likeliest first."""
    reading = start
    while reading.top + 1 < len(start.rows) and _may_be_title(reading):
        reading = reading._replace(top=reading.top + 1)
    if reading.first.number >= SEARCHED_RECORDS:
        return []
    if not reading.is_proven and reading.top and _looks_like_data(reading):
        above = reading._replace(top=reading.top - 1)
        if len(above.first.cells) > 1 and not _is_prose(above):
            return _checked(above, start)
        is_table = len(reading.first.cells) > 1 and 2 * len(reading.body) + 2 > len(reading.titles)
        return [reading._replace(has_header=False), *_other_than(reading, start)] * is_table
    if reading.width > 1 and (reading.is_proven or 2 * len(reading.body) + 2 > len(reading.titles)):
        return _checked(reading, start)
    if start.width == 1 or start.first.is_comment:
        return []
    return [start, reading._replace(top=1)] if len(start.body) > 1 else _checked(start, start)


def _may_be_title(reading: Reading) -> bool:
    first, following = reading.first, reading._replace(top=reading.top + 1)
    if first.is_comment or reading.misfits > 0.5 or (first.is_lone and not reading.has_row_names):
        return True
    is_other_shape = len(first.cells) != len(following.first.cells) and not reading.has_row_names
    is_set_off = _is_apart(reading, reading.top) or is_other_shape
    is_header = following.is_proven and not any(map(_is_value, following.first.cells))
    return is_set_off and is_header and following.misfits <= reading.misfits


def _is_prose(reading: Reading) -> bool:
    """Whether the row above some data is a title or a comment, rather than their names."""
    first = reading.first
    is_index = len(first.cells) == 2 and not first.cells[0]
    is_narrow = len(reading.body) > 1 and all(row.used > reading.width for row in reading.body)
    is_misfit = reading.misfits > 0.5 and (_is_spaced(reading) or is_narrow or reading.fitting)
    return first.text.startswith("# ") or (first.is_lone and not is_index) or bool(is_misfit)


def _checked(reading: Reading, start: Reading) -> list[Reading]:
    """Adds the rivals of a header: that it is data, that what is above it is, or what is below."""
    if _looks_like_data(reading):
        return [reading._replace(has_header=False), reading]
    if not _are_titles(reading):
        return [reading, *_other_than(reading, start)]
    gaps = [_is_apart(reading, n) for n in range(reading.top, len(reading.rows) - 1)]
    if gaps[:2] == [True, False] and not reading.is_proven:
        return [reading, reading._replace(top=reading.top + 1)]
    rows = reading.fitting
    for count in (1, 2):
        typed = reading.typed(rows[count:], share=1)
        cells = [[_cell(row, place) for place in typed] for row in rows[:count]]
        are_names = not any(_is_value(cell) for row in cells for cell in row)
        if len(rows) >= 2 * count and are_names and not all(map(_is_missing, cells[-1])):
            return [reading, reading._replace(top=reading.rows.index(rows[count - 1]))]
    return [reading]


def _other_than(reading: Reading, start: Reading) -> Iterator[Reading]:
    """The first row is the header, be it of one column."""
    top = start.rows.index(reading.titles[0]) if reading.titles else reading.top - 1
    if len(start.rows[top].cells) > 1:
        yield start._replace(top=top)
    else:
        whole = [row._replace(cells=(row.text,)) for row in start.rows]
        unused = next((s for s in ",;\t|" if not any(s in row.text for row in whole)), "\x1f")
        yield Reading(unused, whole, top)


def _are_titles(reading: Reading) -> bool:
    """Whether what lies above the header can be passed over without a word."""
    titles = reading.titles
    if not titles:
        above = reading.rows[reading.top - 1]
        is_prose = above.is_padded or (reading.width == 1 and above.text.startswith("# "))
        may_be_names = len(above.cells) == reading.width and not is_prose
        return not (reading.top and may_be_names) or reading.is_proven
    if len(titles) > 5 and len(titles) > 2 * len(reading.body):
        return False
    wide = [row for row in titles if not row.is_lone]
    for width, count in Counter(len(row.cells) for row in wide).items():
        own = Reading(reading.separator, [row for row in wide if len(row.cells) == width], 0)
        if count > 1 and (count > 3 or own.is_proven or not reading.is_proven):
            return False  # It may be a table of its own.
    if reading.is_proven or _is_apart(reading, reading.rows.index(titles[-1])):
        return True
    return all(row.is_lone and len(row.cells) == reading.width > 2 for row in titles)


def _lone_column(start: Reading) -> list[Reading]:
    top = next((n for n, row in enumerate(start.rows) if not row.is_comment), 0)
    reading = start._replace(top=top)
    if top and _is_apart(start, top - 1):
        return _checked(start._replace(rows=start.rows[top:]), start)
    if len(start.rows) > top + 2 and (_is_apart(reading, top) or reading.width > 1):
        below = reading._replace(top=top + 1)
        if not below.is_proven and reading.width > 1:
            return [reading, below]
        reading = below if below.is_proven else reading
    return _checked(reading, start)


def _looks_like_data(reading: Reading) -> bool:
    if reading.is_proven:
        return False
    names, typed = reading.names, reading.typed()
    is_index = typed == [0] and not names[0]
    is_unnamed = any(_is_missing(names[place]) for place in typed) and not is_index
    return is_unnamed or any(map(_holds_value, names))


def _beats(one: Reading, other: Reading) -> bool:
    """Whether the sample leaves no doubt between two separators."""
    ours, theirs = one.misfits, other.misfits
    if ours <= 0.5 < theirs:
        return True
    if len(one.titles) < len(other.titles):
        if other.is_proven and other.has_header:
            return not ours and (one.is_proven or bool(theirs))
        return ours <= 0.5 and (one.is_proven or not ours)
    if len(one.titles) > len(other.titles):
        is_hidden = other.separator not in one.first.text
        return one.is_proven and one.has_header and ours < theirs and is_hidden
    if one.is_proven and _is_spaced(other) and not _is_spaced(one):
        return ours <= theirs or ours <= 0.25
    if one.is_proven and not other.is_proven:
        is_weaker = other.first.is_padded > one.first.is_padded or not one.has_header
        return ours < theirs or (ours == theirs and is_weaker)
    return one.is_proven and ours < theirs > 0.25


def _is_spaced(reading: Reading) -> bool:
    """Whether only the first row has spaces beside its separators, as prose would."""
    return reading.first.is_padded and not any(row.is_padded for row in reading.body)


def _is_apart(reading: Reading, index: int) -> bool:
    """Whether a blank record follows a row."""
    return reading.rows[index + 1].number > reading.rows[index].number + 1


def _has_values(row: Row, places: Sequence[int]) -> bool:
    return any(_is_value(_cell(row, place)) for place in places)


def _cell(row: Row, place: int) -> str:
    return row.cells[place] if place < len(row.cells) else ""


def _is_value(cell: str) -> bool:
    return len(cell) < 200 and _VALUE.fullmatch(cell) is not None


def _holds_value(cell: str) -> bool:
    """Whether it is a value, or would give one under another separator."""
    return _is_value(cell) or any(map(_is_value, re.split(r"[;|\t]|,(?! )", cell)))


def _is_missing(cell: str) -> bool:
    return cell.lower() in _NO_VALUE
