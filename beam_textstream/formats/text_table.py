"""Types columns of text, and infers their types."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from beam_textstream.formats.base import Reasons
from beam_textstream.formats.names import columns_named
from beam_textstream.formats.schema import WORDS, class_of
from beam_textstream.formats.table import Table
from beam_textstream.formats.text import TextFormat
from beam_textstream.formats.values import from_text, has_only, held_as, indexes_of, shown
from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.arrow import strings

_LEADING_ZERO_OR_PLUS = re.compile(r"-?0\d|\+")
_LONG_INTEGER = re.compile(r"-?\d{16,}$")


def wanted(names: tuple[str, ...], format_: TextFormat) -> list[int]:
    """Returns the places of those of a file's columns that `typed` looks at."""
    return [place for _, place in _sources(names, format_) if place is not None]


def typed(
    names: tuple[str, ...],
    texts: Sequence[pa.Array | None],
    indexes: Indexes,
    reasons: Reasons,
    format_: TextFormat,
) -> Table:
    """Makes a table of a file's columns. Those that are not `wanted` may be None."""
    table = Table(format_, indexes, reasons)
    for field, place in _sources(names, format_):
        if place is None:
            table.add(field, pa.nulls(len(indexes), held_as(field.type)), {})
        else:
            table.add(field, *_column(texts[place], field, format_))
    return table


def _sources(names: tuple[str, ...], format_: TextFormat) -> list[tuple[pa.Field, int | None]]:
    fields = format_.fields if format_.schema else _text_fields(names, format_)
    found = columns_named(tuple(each.name for each in fields), names)
    return [(field, next(iter(places), None)) for field, places in zip(fields, found, strict=True)]


def _text_fields(names: tuple[str, ...], format_: TextFormat) -> list[pa.Field]:
    """With no schema an empty value stays a string, unless the user has chosen null values."""
    has_nulls, places = format_.null_values != TextFormat.null_values, format_.places
    return [pa.field(name, pa.string(), has_nulls) for name in names if name not in places]


def _column(texts: pa.Array, field: pa.Field, format_: TextFormat) -> tuple[pa.Array, Reasons]:
    is_text = class_of(field.type) in (str, bytes)
    if is_text and not field.nullable:
        return texts.cast(field.type), {}
    bare = texts if is_text or has_only(texts, "!", "~") else pc.utf8_trim_whitespace(texts)
    is_null, reasons = _is_among(bare, tuple(format_.null_values)), {}
    if is_null.true_count:
        if not field.nullable:
            nulls = zip(indexes_of(is_null), texts.filter(is_null).to_pylist(), strict=True)
            cure = "stands for no value, and one is required; make the column optional"
            reasons = {row: f"{shown(text)} {cure}" for row, text in nulls}
        bare = pc.if_else(is_null, pa.scalar(None, pa.string()), bare)
    values, misfits = from_text(bare, field.type, format_.spelling)
    return values, reasons | misfits


def _is_among(texts: pa.Array, values: tuple[str, ...]) -> pa.Array:
    choices = strings(values)
    return pc.equal(texts, choices[0]) if len(values) == 1 else pc.is_in(texts, choices)


def infer(records: Iterable[dict[str, Any]], format_: TextFormat) -> list[pa.Field]:
    columns: dict[str, set[str | None]] = {}
    for names, rows in groupby(records, tuple):
        # A column is that of an earlier file if it would be found under that name.
        known = tuple(columns)
        earlier = {
            found[0]: name
            for name, found in zip(known, columns_named(known, names), strict=True)
            if found
        }
        for index, texts in enumerate(zip(*map(dict.values, rows), strict=True)):
            columns.setdefault(earlier.get(index, names[index]), set()).update(texts)
    return [pa.field(name, _type_of(texts, format_)) for name, texts in columns.items()]


def _type_of(sampled: set[str | None], format_: TextFormat) -> pa.DataType:
    texts = sorted({each.strip() for each in sampled if each} - {*format_.null_values})
    words = ["date", "local_timestamp", "timestamp"]
    if {each.lower() for each in texts} <= {"true", "false"}:
        words = ["bool"]
    elif not any(map(_LEADING_ZERO_OR_PLUS.match, texts)):  # A postcode, or a phone number.
        words.insert(0, "decimal" if any(map(_LONG_INTEGER.match, texts)) else "float")
        if not any(format_.decimal in each for each in texts):
            words.insert(0, "int")

    def fits(kind: pa.DataType, some: list[str]) -> bool:
        return not from_text(pa.array(some, pa.string()), kind, format_.spelling)[1]

    kinds = (WORDS[word] for word in words if texts)
    return next((k for k in kinds if fits(k, texts[:1]) and fits(k, texts)), pa.string())
