"""Finds a CSV file's separator and header, and which of its columns a schema wants."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from beam_textstream.errors import Fault, Truncated
from beam_textstream.formats.base import Header, Sample
from beam_textstream.formats.csv import Csv
from beam_textstream.formats.limits import MAX_COLUMNS
from beam_textstream.formats.names import columns_named
from beam_textstream.framing import encodings
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Cutter, Mark
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.plausibility import SEPARATOR_LINE, SEPARATORS, check_quotes

if TYPE_CHECKING:
    from beam_textstream.options import Options

SEARCHED_RECORDS = 100
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")


class _Record(NamedTuple):
    """One of a file's first records, as it is under one separator."""

    number: int
    cells: list[str]
    block: Block
    place: int  # In the block.

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def alone(self) -> Block:
        return self.block.slice(self.place, self.place + 1)

    @property
    def after(self) -> Mark:
        return Mark(self.alone.end, self.alone.next_line)


def find_header(sample: Sample, options: "Options") -> Header | None:
    assert isinstance(options.format, Csv)
    format_, (data, first, dialect, is_ended, is_last) = options.format, sample
    tables = []
    for each in _dialects(data, dialect, options):
        records = _records(data, each, first, is_ended, options)
        top = list(islice(records, 1))
        if top and len(top[0].cells) > MAX_COLUMNS:
            raise _too_large()
        if top and _names_all(top[0], format_):  # The usual case needs no search.
            return _accept(top[0], options)
        tables.append([*top, *islice(records, SEARCHED_RECORDS - 1)])
    longest = max(map(len, tables))
    if not (is_last or longest == SEARCHED_RECORDS):
        return None

    blank = next((each for each in tables if _is_blank(each) and len(each) == longest), None)
    find = _by_names if format_.schema is not None and format_.header else _by_shape
    if blank is None and (found := find(tables, format_)):
        return _accept(found, options)
    if longest < SEARCHED_RECORDS and not is_ended:
        return None
    if blank is None:
        raise _no_header(tables, format_)
    if longest == SEARCHED_RECORDS:
        raise Fault("schema", f"the first {SEARCHED_RECORDS} records are blank; skip them")
    # What is left is nothing, or a quote that is never closed, which reading reports.
    body = blank[-1].after if blank else first
    return Header(blank[-1].block.dialect if blank else dialect, body, (), len(blank))


def _is_blank(table: list[_Record]) -> bool:
    return not any(each.filled for each in table)


def _dialects(sample: bytes, dialect: Dialect, options: "Options") -> list[Dialect]:
    if options.separator is not None:
        return [dialect]
    text, marks = sample.decode(str(dialect.encoding), "replace"), dialect.csv_marks
    stated = SEPARATOR_LINE.match(text)
    return [
        dialect._replace(separator=each)
        for each in (stated[2] if stated and stated[2].isascii() else SEPARATORS)
        if each == "," or each in text
        if each not in (marks["quotechar"], marks["escapechar"], "\r", "\0")
    ] or [dialect]


def _records(
    sample: bytes, dialect: Dialect, first: Mark, is_ended: bool, options: "Options"
) -> Iterator[_Record]:
    cutter = Cutter(dialect, first, first.offset, len(sample))
    numbers = count()
    with suppress(Truncated):
        for block in chain(cutter.feed(sample), cutter.finish() if is_ended else ()):
            assert isinstance(block, Block)
            for place, raw in enumerate(block.raw_records(keep_ends=False)):
                yield _Record(next(numbers), _cells(raw, dialect), block, place)


def _cells(record: bytes, dialect: Dialect) -> list[str]:
    line = record.decode(str(dialect.encoding), "replace")
    if SEPARATOR_LINE.match(f"{line}\n"):
        return []
    try:
        return list(map(str.strip, next(csv.reader([line], **dialect.csv_marks))))
    except csv.Error:  # A field that is too long to be a name.
        return [line]


def _found(record: _Record, format_: Csv) -> list[list[int]]:
    return columns_named(tuple(each.name for each in format_.fields), tuple(record.cells))


def _names_all(record: _Record, format_: Csv) -> bool:
    return format_.schema is not None and format_.header and all(_found(record, format_))


def _missing(record: _Record, format_: Csv) -> list[str]:
    pairs = zip(format_.fields, _found(record, format_), strict=True)
    return [field.name for field, found in pairs if not (found or field.nullable)]


def _matches(record: _Record, format_: Csv) -> int:
    return sum(map(bool, _found(record, format_)))


def _by_names(tables: Sequence[list[_Record]], format_: Csv) -> _Record | None:
    """The first record with every required column or, if none is, the one with most columns."""
    has_required = not all(each.nullable for each in format_.fields)
    return min(
        (
            record
            for record in chain.from_iterable(tables)
            if _matches(record, format_) and not _missing(record, format_)
        ),
        key=lambda each: (each.number * has_required, -_matches(each, format_), each.number),
        default=None,
    )


def _by_shape(tables: Sequence[list[_Record]], format_: Csv) -> _Record:
    """The top of the table under the separator that gives most rows of one width."""

    def rank(found: tuple[_Record, list[_Record]]) -> tuple[int, int]:
        top, table = found
        width = len(format_.fields) if format_.schema else len(top.cells)
        rows = sum(len(each.cells) == width for each in table[top.number :])
        return (rows, width) if width > 1 else (0, 0)

    tops = [(top, table) for table in tables if (top := _top(table, format_))]
    return max(tops, key=rank)[0]


def _top(table: list[_Record], format_: Csv) -> _Record | None:
    """The first record below a title: lone cells, or narrow records that end in a blank one."""
    filled = [each for each in table if each.filled]
    if not filled or not format_.header:
        return next(iter(filled), None)
    ((width, _),) = Counter(len(each.cells) for each in reversed(filled)).most_common(1)
    wide = next((e for e in filled if len(e.cells) == width and any(e.cells[1:])), filled[0])
    for above in reversed(table[: wide.number]):
        if not above.filled:
            break
        if any(above.cells[1:]) and not above.cells[0].startswith("#"):
            return filled[0]
    return filled[0] if any(map(_NUMBER.fullmatch, wide.cells)) else wide


def _accept(record: _Record, options: "Options") -> Header:
    format_: Any = options.format
    block, dialect = record.alone, record.block.dialect
    if len(record.cells) > MAX_COLUMNS:
        raise _too_large()
    if format_.header:
        body, columns = record.after, _names(record, options)
    else:
        body, columns = Mark(block.offset, block.line), _numbered([""] * len(record.cells))
        if format_.schema:
            columns = tuple(each.name for each in format_.fields)
    return Header(dialect, body, columns, record.number)


def _numbered(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell or f"column_{number}" for number, cell in enumerate(cells, 1))


def _names(record: _Record, options: "Options") -> tuple[str, ...]:
    format_: Any = options.format
    block, columns = record.alone, _numbered(record.cells)
    check_quotes(record.block.slice(0, record.place + 1))
    try:
        block.texts(errors=options.errors)
    except UnicodeDecodeError as error:  # A wanted column may be hidden by it.
        reason = encodings.explain(error, str(block.dialect.encoding))
        raise block.fault(0, "schema", f"the header cannot be read, as {reason}") from None
    names = tuple(each.name for each in format_.fields) if format_.schema else columns
    for name, found in zip(names, columns_named(names, columns), strict=True):
        if len(found) > 1:
            reason = f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}"
            raise block.fault(0, "schema", f"{reason}; rename one")
    return columns


def _no_header(tables: Sequence[list[_Record]], format_: Csv) -> Fault:
    nearest = max(
        (each for each in chain.from_iterable(tables) if each.filled),
        key=lambda each: (_matches(each, format_), -each.number, len(each.cells)),
    )
    missing = _missing(nearest, format_) or [each.name for each in format_.fields]
    cure = "make it optional in the schema" if _matches(nearest, format_) else "pass header=False"
    reason = (
        f"no header has the column {', '.join(map(repr, missing)):.200}; the nearest has "
        f"{', '.join(map(repr, nearest.cells)):.200}; check the names, the separator and the "
        f"encoding, or {cure}"
    )
    return nearest.block.fault(nearest.place, "schema", reason)


def _too_large() -> Fault:
    return Fault(
        "schema",
        f"a header must have at most {MAX_COLUMNS} columns, and end within the first "
        "MiB; check the names, and for a quote that is not closed",
    )
