"""The columns of typed records. However a schema is given, Arrow's types stand for it."""

import dataclasses
import functools
import keyword
import re
import types
import typing
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, Optional

import numpy as np
import pyarrow as pa

from beam_textstream.formats.limits import MAX_COLUMNS, MAX_SCHEMA_DEPTH

WORDS = {
    "str": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "bytes": pa.binary(),
    "decimal": pa.decimal128(38, 9),  # BigQuery's NUMERIC.
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "local_timestamp": pa.timestamp("us"),
}
_CLASSES: dict[type, pa.DataType] = {
    **{
        each: WORDS[each.__name__.lower()] for each in (str, int, float, bool, bytes, Decimal, date)
    },
    datetime: WORDS["timestamp"],
    **{each: pa.from_numpy_dtype(each) for each in (np.int8, np.int16, np.int32, np.int64)},
    **{each: pa.from_numpy_dtype(each) for each in (np.float32, np.float64)},
}
_SCALARS = {
    str: (pa.string(), pa.large_string()),
    int: (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()),
    float: (pa.float32(), pa.float64()),
    bool: (pa.bool_(),),
    bytes: (pa.binary(), pa.large_binary()),
    date: (pa.date32(),),
}


@dataclasses.dataclass(frozen=True)
class Schema:
    """Checked columns, and the user's own class for a row of them if there is one."""

    arrow: pa.Schema
    declared: type | None = None
    is_inferred: bool = False

    @classmethod
    def of(cls, given: Any) -> "Schema":
        """Takes a `NamedTuple` class, a `pyarrow.Schema`, or a mapping of names to type words."""
        if isinstance(given, Schema):
            return given
        if isinstance(text := given, str):
            pairs = [each.rpartition(":") for each in re.split(r",(?! *\d+\))", text)]
            given = {column.strip(): word.strip() for column, _, word in pairs}
            if "" in given or len(given) < len(pairs):
                raise ValueError("schema must give each name once, with a type: 'id:int,day:date?'")
        if isinstance(given, pa.Schema):
            return cls(given)
        if not (isinstance(given, Mapping) or _is_row_class(given)):
            raise TypeError(
                "schema must be a NamedTuple class, a pyarrow.Schema or a mapping of names to "
                f"types, not {given!r:.80}"
            )
        return cls(pa.schema(_field("", given, 0).type), given if _is_row_class(given) else None)

    def __post_init__(self) -> None:
        _check(pa.field("the schema", pa.struct(self.arrow)), 0)

    @property
    def row_type(self) -> type:
        return self.declared or _row_class(pa.struct(self.arrow))

    def describe(self) -> list[Any]:
        return list(map(_describe, self.arrow))


def children(kind: pa.DataType) -> list[pa.Field]:
    """The fields of a struct, the items of a list, or the values of a map."""
    if pa.types.is_map(kind):
        return [kind.item_field]
    return [kind.field(index) for index in range(kind.num_fields)]


def with_children(kind: pa.DataType, fields: Sequence[pa.Field]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    return pa.map_(pa.string(), *fields) if pa.types.is_map(kind) else pa.list_(*fields)


@functools.cache
def class_of(kind: pa.DataType) -> type | None:
    """The Python class of a type that is not nested, if it is one that can be read."""
    if pa.types.is_timestamp(kind):
        return datetime
    if pa.types.is_decimal(kind):
        return Decimal if 0 <= kind.scale <= kind.precision else None
    return next((each for each, kinds in _SCALARS.items() if kind in kinds), None)


def without_none(hint: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        others = [each for each in typing.get_args(hint) if each is not type(None)]
        return others[0] if len(others) == 1 else hint
    return hint


def is_beam_timestamp(hint: Any) -> bool:
    """It is known by name, so that a schema does not import Beam."""
    return isinstance(hint, type) and hint.__module__ == "apache_beam.utils.timestamp"


def _is_row_class(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields")


def _field(name: str, hint: Any, depth: int) -> pa.Field:
    _check_depth(depth)
    if isinstance(hint, str):
        return pa.field(name, _word(name, hint.removesuffix("?")), hint.endswith("?"))
    bare = without_none(hint)
    origin, arguments = typing.get_origin(bare), typing.get_args(bare)
    # Words have no way to mark a nested value as optional, so it always is.
    is_optional = bare is not hint or isinstance(hint, Mapping | list)
    if isinstance(bare, Mapping) or _is_row_class(bare):
        hints = bare if isinstance(bare, Mapping) else typing.get_type_hints(bare)
        kind = pa.struct([_field(str(key), each, depth + 1) for key, each in hints.items()])
    elif isinstance(bare, list) and len(bare) == 1:
        kind = pa.list_(_field("item", bare[0], depth + 1))
    elif origin in (list, Sequence, Iterable) and arguments:
        kind = pa.list_(_field("item", arguments[0], depth + 1))
    elif origin in (dict, Mapping) and arguments[:1] == (str,):
        kind = pa.map_(pa.string(), _field("value", arguments[1], depth + 1))
    elif isinstance(bare, type) and (bare in _CLASSES or is_beam_timestamp(bare)):
        kind = _CLASSES.get(bare, WORDS["timestamp"])
    else:
        raise _unreadable(name, hint)
    return pa.field(name, kind, is_optional)


def _word(name: str, word: str) -> pa.DataType:
    word = word.strip().lower()
    if digits := re.fullmatch(r"decimal\((\d\d?), *(\d\d?)\)", word):
        return pa.decimal128(int(digits[1]), int(digits[2]))
    try:
        return WORDS.get(word) or pa.type_for_alias(word)
    except ValueError:
        raise _unreadable(name, word) from None


def _check(field: pa.Field, depth: int) -> None:
    _check_depth(depth)
    kind = field.type
    if pa.types.is_struct(kind):
        if not 0 < kind.num_fields <= MAX_COLUMNS:
            raise ValueError(
                f"{field.name} has {kind.num_fields} columns, and must have 1 to {MAX_COLUMNS}"
            )
        if len({each.name for each in kind}) < kind.num_fields:
            raise ValueError(f"{field.name} has two columns of the same name")
    elif not (pa.types.is_list(kind) or (pa.types.is_map(kind) and kind.key_type == pa.string())):
        if class_of(kind) is None:
            raise _unreadable(field.name, kind)
        if pa.types.is_timestamp(kind) and kind.tz not in (None, "UTC"):
            raise ValueError(f"the time zone of column {field.name!r} must be 'UTC' or None")
    for child in children(kind):
        _check(child, depth + 1)


def _check_depth(depth: int) -> None:
    if depth > MAX_SCHEMA_DEPTH:
        raise ValueError(f"the schema is nested more than {MAX_SCHEMA_DEPTH} deep")


def _unreadable(name: str, kind: object) -> TypeError:
    return TypeError(
        f"column {name!r} cannot be read as {kind}; the types are {', '.join(WORDS)}, "
        "and in JSON rows, lists and mappings of these"
    )


def _describe(field: pa.Field) -> list[Any]:
    nested = list(map(_describe, children(field.type)))
    return [field.name, field.nullable, str(field.type).partition("<")[0], *nested]


def _hint(field: pa.Field) -> Any:
    kind = field.type
    hint: Any
    if pa.types.is_struct(kind):
        hint = _row_class(kind)
    elif pa.types.is_map(kind):
        hint = Mapping[str, _hint(kind.item_field)]  # type: ignore[misc]
    elif pa.types.is_list(kind):
        hint = Sequence[_hint(kind.value_field)]  # type: ignore[misc]
    else:
        hint = class_of(kind)
    return Optional[hint] if field.nullable else hint  # noqa: UP045 - Beam reads these


@functools.cache
def _row_class(struct: pa.StructType) -> Any:
    names = _identifiers([field.name for field in struct])
    row: Any = NamedTuple("Row", list(zip(names, map(_hint, struct), strict=True)))  # type: ignore[misc]
    # No module has this class, so a pickled row says how to make it again.
    setattr(row, "__reduce__", lambda self: (_row, (struct, tuple(self))))  # noqa: B010
    return row


def _row(struct: pa.StructType, values: tuple[Any, ...]) -> Any:
    return _row_class(struct)._make(values)


def _identifiers(names: Sequence[str]) -> list[str]:
    """Makes names into distinct ones that a `NamedTuple` can have. Those that can stay, stay."""
    taken, made = set(names), []
    for name in names:
        plain = unicodedata.normalize("NFKC", name)
        if not plain.isidentifier() or plain.startswith("_"):
            plain = "".join(each if f"a{each}".isidentifier() else " " for each in plain)
            plain = "_".join(plain.split()).lstrip("_")
            plain = plain if plain.isidentifier() else f"column_{plain}"
        while keyword.iskeyword(plain) or (plain != name and plain in taken):
            plain += "_"
        taken.add(plain)
        made.append(plain)
    return made
