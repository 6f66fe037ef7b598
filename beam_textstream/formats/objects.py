"""Makes Arrow columns into Python's own values, a column at a time."""

import functools
import typing
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise, repeat
from typing import Any

import pyarrow as pa

from beam_textstream.formats.schema import children, is_beam_timestamp, without_none
from beam_textstream.formats.values import indexes_of
from beam_textstream.lazy import Lazy, named_tuples

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def records(
    columns: Sequence[pa.Array], fields: Sequence[pa.Field], row_type: type | None
) -> Iterable[Any]:
    """Returns rows of `row_type`, or dicts if there is none."""
    hints = _hints(row_type) if row_type else repeat(None)
    lists = list(map(_objects, columns, (each.type for each in fields), hints))
    if row_type is not None:
        return named_tuples(row_type, *lists)
    names = [each.name for each in fields]
    return Lazy(lambda: map(dict, map(zip, repeat(names), zip(*lists, strict=True))))


@functools.lru_cache(maxsize=256)
def _hints(row_type: type) -> list[Any]:
    return list(map(without_none, typing.get_type_hints(row_type).values()))


def _objects(column: pa.Array, kind: pa.DataType, hint: Any) -> list[Any]:
    if not column.null_count or kind == pa.string():  # NumPy has None for these.
        return _present(column, kind, hint)
    values: list[Any] = [None] * len(column)
    present = _present(column.drop_null(), kind, hint)
    any(map(values.__setitem__, indexes_of(column.is_valid()), present))
    return values


def _present(column: pa.Array, kind: pa.DataType, hint: Any) -> list[Any]:
    """Goes through NumPy, which is many times faster at this than `to_pylist`."""
    if pa.types.is_struct(kind):
        return list(records(column.flatten(), children(kind), hint))
    if children(kind):
        return _collections(column, kind, hint)
    values, make = column.to_numpy(zero_copy_only=False), None
    if pa.types.is_decimal(kind):
        make = Decimal
    elif pa.types.is_timestamp(kind):
        values = values.astype("datetime64[us]")
        if is_beam_timestamp(hint):
            return [hint(micros=micros) for micros in values.view("int64").tolist()]
        if kind.tz:
            return list(map(_EPOCH.__add__, values.view("timedelta64[us]").tolist()))
    return list(map(make, values.tolist()) if make else values.tolist())


def _collections(column: pa.Array, kind: pa.DataType, hint: Any) -> list[Any]:
    item_hint, is_map = hint and without_none(typing.get_args(hint)[-1]), pa.types.is_map(kind)
    items = _objects(column.items if is_map else column.values, children(kind)[0].type, item_hint)
    make: Callable[[Any], Any] = list
    if is_map:
        items, make = list(zip(column.keys.to_pylist(), items, strict=True)), dict
    return [make(items[start:stop]) for start, stop in pairwise(column.offsets.to_numpy().tolist())]
