"""JSON records as columns. msgspec checks what JSON has types for, and `values` the rest."""

import functools
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
import numpy as np
import pyarrow as pa

from beam_textstream.formats.base import Format, Reasons
from beam_textstream.formats.json.dicts import decode
from beam_textstream.formats.schema import children, class_of, with_children
from beam_textstream.formats.table import Table
from beam_textstream.formats.values import from_text, integer_range, largest_float
from beam_textstream.framing.blocks import Block

_WRITTEN_AS_TEXT = (date, datetime, Decimal)


class _Digits(str):
    """A number or a string, as it was written."""


def parse(block: Block, format_: Format, errors: str) -> Table:
    fields = format_.fields
    decoder, values_of = _decoder(tuple(fields))
    decoded = decode(block, decoder.decode, errors)
    table = Table(format_, decoded.indexes, decoded.reasons)
    values = list(chain.from_iterable(map(values_of, decoded.objects)))
    for number, field in enumerate(fields):
        column = pa.array(values[number :: len(fields)], _as_decoded(field).type)
        table.add(field, *_typed(column, field))
    return table


@functools.lru_cache(maxsize=32)
def _decoder(fields: tuple[pa.Field, ...]) -> tuple[Any, Callable[[Any], Iterable[Any]]]:
    """Returns a decoder, and what takes the fields, in order, from an object that it makes."""
    names = {f"f{number}": field.name for number, field in enumerate(fields)}
    members = [
        (member, _hint(field), None if field.nullable else msgspec.NODEFAULT)
        for member, field in zip(names, fields, strict=True)
    ]
    values_of: Callable[[Any], Iterable[Any]] = msgspec.structs.astuple
    try:
        record = msgspec.defstruct("Record", members, rename=names, kw_only=True, gc=False)
    except ValueError:  # A struct is faster than a dict, but its keys cannot have escapes.
        record = _hint(pa.field("", pa.struct(fields), nullable=False))
        values_of = functools.partial(_values_at, list(names.values()))
    return msgspec.json.Decoder(record, dec_hook=_digits, float_hook=str), values_of


def _values_at(keys: list[str], record: dict[str, Any]) -> Iterable[Any]:
    return map(record.get, keys)


def _digits(_: type, value: object) -> _Digits:
    if type(value) not in (str, int):
        raise TypeError("Expected a number")
    return _Digits(value)


def _hint(field: pa.Field) -> Any:
    kind = field.type
    hint: Any = class_of(kind)
    if pa.types.is_struct(kind):
        hints = {e.name: NotRequired[_hint(e)] if e.nullable else _hint(e) for e in kind}
        hint = TypedDict("hint", hints)  # type: ignore[misc, no-redef]
    elif children(kind):
        item = _hint(*children(kind))
        hint = dict[str, item] if pa.types.is_map(kind) else list[item]  # type: ignore[valid-type]
    elif hint is int:
        limits = integer_range(kind)
        hint = Annotated[int, msgspec.Meta(ge=limits.min, le=limits.max)]
    elif kind == pa.float32():
        hint = Annotated[float, msgspec.Meta(ge=-largest_float(kind), le=largest_float(kind))]
    elif hint in _WRITTEN_AS_TEXT:
        hint = _Digits if hint is Decimal else str
    return hint | None if field.nullable else hint


def _as_decoded(field: pa.Field) -> pa.Field:
    kind = field.type
    if nested := children(kind):
        return field.with_type(with_children(kind, list(map(_as_decoded, nested))))
    return field.with_type(pa.string()) if class_of(kind) in _WRITTEN_AS_TEXT else field


def _typed(column: pa.Array, field: pa.Field) -> tuple[pa.Array, Reasons]:
    """Converts the text that stands for other types, however deep it lies.

    A required field is left with no nulls even where its parent is null, as Parquet refuses them.
    """
    kind = field.type
    if column.type == kind:
        return column, {}
    if not children(kind):
        values, reasons = from_text(column, kind, None)
        if values.null_count and not field.nullable:
            values = values.fill_null("0" if class_of(kind) is Decimal else pa.scalar(0, kind))
        return values, reasons
    parts, reasons = (_in_struct if pa.types.is_struct(kind) else _in_collection)(column, kind)
    held_fields = [f.with_type(p.type) for f, p in zip(children(kind), parts, strict=True)]
    held = with_children(kind, held_fields)
    if pa.types.is_map(kind):
        entries = [held.key_field, held.item_field]
        parts = [pa.StructArray.from_arrays([column.keys, *parts], fields=entries)]
    validity, *offsets = column.buffers()[: held.num_buffers]
    buffers = [validity if field.nullable else None, *offsets]
    return pa.Array.from_buffers(held, len(column), buffers, children=parts), reasons


def _in_struct(column: pa.Array, kind: pa.DataType) -> tuple[list[pa.Array], Reasons]:
    parts, reasons = [], Reasons()
    for number, (field, masked) in enumerate(zip(kind, column.flatten(), strict=True)):
        part, misfits = _typed(column.field(number) if masked.type == field.type else masked, field)
        parts.append(part)
        reasons = {row: f"in {field.name!r}, {why}" for row, why in misfits.items()} | reasons
    return parts, reasons


def _in_collection(column: pa.Array, kind: pa.DataType) -> tuple[list[pa.Array], Reasons]:
    items, misfits = _typed(
        column.items if pa.types.is_map(kind) else column.values, *children(kind)
    )
    last_first = sorted(misfits, reverse=True)
    rows = np.searchsorted(column.offsets.to_numpy(), last_first, "right") - 1
    return [items], dict(zip(rows.tolist(), map(misfits.__getitem__, last_first), strict=True))
