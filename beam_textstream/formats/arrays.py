"""Makes Python's own values into Arrow columns. A value that would be changed is refused."""

import dataclasses
import enum
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import accumulate, chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from beam_textstream.formats import classes
from beam_textstream.formats.json import text as json_text
from beam_textstream.formats.rules import shown
from beam_textstream.formats.types import JSON, children, class_of, json_as_text, word_for

_NONE = type(None)
_ALSO_EXACT: dict[Any, tuple[type, ...]] = {float: (int,), Decimal: (int,)}


class Misfit(ValueError):
    """A value that a column cannot hold."""


def plain(value: Any) -> Any:
    """Returns a value with dicts for its rows, and built-in types for the rest."""
    if type(value) in (str, int, float, bool, _NONE):
        return value
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if (names := attribute_names(value)) is not None:
        return {name: plain(getattr(value, attribute)) for name, attribute in names.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(plain, value))
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if classes.is_beam_timestamp(type(value)):
        return value.to_utc_datetime().replace(tzinfo=UTC)
    return value


def attribute_names(row: Any) -> dict[str, str] | None:
    """Returns the attribute of each column, unless it is no row, or a dict."""
    if fields := getattr(row, "schema_fields_", None):
        return dict(zip((each.name for each in fields), row._fields, strict=True))
    if dataclasses.is_dataclass(row):
        return {each.name: each.name for each in dataclasses.fields(row)}
    names = type(row).model_fields if classes.is_model(type(row)) else getattr(row, "_fields", None)
    return None if names is None else {name: name for name in names}


def columns_of(rows: Sequence[Any], fields: Sequence[pa.Field]) -> list[pa.Array]:
    """Takes dicts, or rows of any class. A column of the type `json` holds its text."""
    columns = []
    for field, (values, are_texts) in zip(fields, _values(rows, fields), strict=True):
        try:
            columns.append(_array(values, json_as_text(field) if are_texts else field))
        except Misfit as error:
            raise Misfit(f"column {field.name!r}: {error}") from None
    return columns


def _values(rows: Sequence[Any], fields: Sequence[pa.Field]) -> Iterable[tuple[list[Any], bool]]:
    """Yields each column's values, and whether they are JSON that is text already."""
    row_classes = set(map(type, rows))
    names = attribute_names(rows[0]) if len(row_classes) == 1 else None
    if names is None and not row_classes <= {dict}:
        rows = list(map(_as_dict, rows))
    for field in fields:
        if names is None:
            yield [row.get(field.name) for row in rows], False
        elif field.name not in names:
            yield [None] * len(rows), False
        else:
            name, first = names[field.name], rows[0]
            # `attrgetter` would take a dot for a path.
            get = itemgetter(list(names).index(field.name)) if isinstance(first, tuple) else None
            yield list(map(get or attrgetter(name), rows)), hasattr(first, "schema_fields_")


def _as_dict(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    if (names := attribute_names(row)) is None:
        raise Misfit(f"{shown(row)} is neither a row nor a dict")
    return {name: getattr(row, attribute) for name, attribute in names.items()}


def _array(values: list[Any], field: pa.Field) -> pa.Array:
    kind = field.type
    if kind == JSON:
        is_null = field.nullable
        texts = [None if e is None and is_null else json_text.dumps(plain(e)) for e in values]
        return pa.array(texts, pa.string())
    found = set(map(type, values))
    if _NONE in found and not field.nullable:
        raise Misfit("a value is None or missing, and one is required; make the column optional")
    if children(kind):
        return _nested(values, field)
    wanted = class_of(kind)
    if not found <= {wanted, _NONE} or wanted in (datetime, time):
        values = [None if each is None else _exactly(plain(each), kind) for each in values]
    try:
        return pa.array(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise Misfit(f"a value does not fit in {word_for(kind)} ({error})") from None


def _exactly(value: Any, kind: pa.DataType) -> Any:
    wanted: Any = class_of(kind)
    if wanted is str and type(value).__module__.startswith(("uuid", "pydantic", "ipaddress")):
        return str(value)
    if wanted is int and isinstance(value, float) and value.is_integer():
        return int(value)
    fits = isinstance(value, (wanted, *_ALSO_EXACT.get(wanted, ())))
    # Each is a subclass that Arrow would cut down to its base.
    if isinstance(value, bool | datetime) and wanted in (int, float, Decimal, date):
        fits = False
    elif fits and wanted in (datetime, time) and value.tzinfo is not None:
        fits = wanted is datetime and kind.tz is not None
    if not fits:
        raise Misfit(f"{shown(value)} is not of the type {word_for(kind)}; convert it first")
    return value


def _nested(values: list[Any], field: pa.Field) -> pa.Array:
    kind, present = field.type, [each for each in values if each is not None]
    public = json_as_text(field).type
    if pa.types.is_struct(kind):
        check_no_extra(present, children(kind))
        array = pa.StructArray.from_arrays(columns_of(present, children(kind)), fields=list(public))
    else:
        is_map = pa.types.is_map(kind)
        for each in present:
            if isinstance(each, Mapping) != is_map or isinstance(each, str | bytes):
                raise Misfit(f"{shown(each)} is not a {'mapping' if is_map else 'list'}")
        groups = [list(each.values() if is_map else each) for each in present]
        edges = pa.array(accumulate(map(len, groups), initial=0), pa.int32())
        items = _array(list(chain.from_iterable(groups)), *children(kind))
        if is_map:
            keys = _array(list(chain.from_iterable(present)), kind.key_field)
            items = pa.StructArray.from_arrays([keys, items], fields=list(public.field(0).type))
        array = pa.Array.from_buffers(public, len(groups), edges.buffers(), children=[items])
    if len(present) == len(values):
        return array
    is_null = np.array([each is None for each in values])
    return spread(array, is_null)


def spread(present: pa.Array, is_null: Any) -> pa.Array:
    """Puts nulls among nested values. Parquet refuses a null in a required field even below one."""
    spaced = present.take(pa.array(np.cumsum(~is_null) - 1, mask=is_null))
    if not pa.types.is_struct(present.type):
        return spaced
    fields = list(present.type)
    parts = list(map(_filled, spaced.flatten(), fields))
    return pa.StructArray.from_arrays(parts, fields=fields, mask=pa.array(is_null))


def _filled(column: pa.Array, field: pa.Field) -> pa.Array:
    kind = field.type
    if pa.types.is_struct(kind):
        parts, mask = list(map(_filled, column.flatten(), kind)), column.is_null()
        return pa.StructArray.from_arrays(
            parts, fields=list(kind), mask=mask if field.nullable else None
        )
    if field.nullable or not column.null_count:
        return column
    stand_in = [] if children(kind) else {str: "0", bytes: b"", bool: False}.get(class_of(kind), 0)  # type: ignore[arg-type]
    rows = np.where(column.is_null().to_numpy(False), len(column), np.arange(len(column)))
    return pa.concat_arrays([column, pa.array([stand_in], kind)]).take(rows)


def check_no_extra(rows: Sequence[Any], fields: Sequence[pa.Field]) -> None:
    """A key outside the schema would be lost."""
    known = {each.name for each in fields}
    by_class = {type(row): row for row in rows}
    dicts = rows if any(issubclass(each, Mapping) for each in by_class) else by_class.values()
    if extra := set(chain.from_iterable(map(_as_dict, dicts))) - known:
        raise Misfit(
            f"{min(map(repr, extra))} is not in the schema; add it there, or pass extra='ignore'"
        )
