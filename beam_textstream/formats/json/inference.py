"""Infers columns from JSON objects."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa

from beam_textstream.formats.limits import MAX_COLUMNS, MAX_SCHEMA_DEPTH
from beam_textstream.formats.schema import WORDS

_EXACT_IN_FLOAT = 2**53


def fields_of(objects: Iterable[dict[str, Any]], depth: int = 1) -> list[pa.Field]:
    values = defaultdict(list)
    for name, value in chain.from_iterable(map(dict.items, objects)):
        values[name].append(value)
    if len(values) > MAX_COLUMNS or depth > MAX_SCHEMA_DEPTH:
        raise ValueError(
            f"a schema has at most {MAX_COLUMNS} columns and {MAX_SCHEMA_DEPTH} levels, and the "
            "sample has more; give a schema, or pass output='dicts'"
        )
    return [pa.field(name, _type_of(each, depth)) for name, each in values.items()]


def _type_of(values: Iterable[Any], depth: int) -> pa.DataType:
    """The type of most values. The records that have another will be failures."""
    by_class = defaultdict(list)
    for value in values:
        if value is not None:
            by_class[float if type(value) is int else type(value)].append(value)
    commonest, present = max(by_class.items(), key=lambda e: len(e[1]), default=(str, []))
    if commonest is dict:
        fields = fields_of(present, depth + 1)
        return pa.struct(fields) if fields else pa.map_(pa.string(), pa.string())
    if commonest is list:
        return pa.list_(_type_of(chain.from_iterable(present), depth + 1))
    if commonest is not float:
        return WORDS[commonest.__name__]
    integers = [each for each in present if type(each) is int]
    largest = max(map(abs, integers), default=0)
    if len(integers) == len(present) and largest < 2**63:
        return WORDS["int"]
    return WORDS["float" if largest <= _EXACT_IN_FLOAT else "decimal"]
