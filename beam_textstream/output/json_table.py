"""JSON records as columns. msgspec checks what JSON has types for, and `values` the rest."""

import functools
from datetime import date, datetime
from decimal import Decimal
from operator import attrgetter
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
import numpy as np
import pyarrow as pa

from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.output.json_dicts import decode
from beam_textstream.output.typed import Table
from beam_textstream.output.values import Reasons, from_text, integer_range, largest_float
from beam_textstream.read.batch import Batch
from beam_textstream.schema import children, class_of, with_children

_WRITTEN_AS_TEXT = (date, datetime, Decimal)


class _Digits(str):
    """A number or a string, as it was written."""


def read_table(block: Block, batch: Batch, options: Options) -> Table:
    assert options.format is not None
    fields = options.format.fields
    indexes, structs, reasons = decode(block, _decoder(tuple(fields)).decode, options)
    table = Table(indexes, [], [], reasons)
    for number, field in enumerate(fields):
        values = list(map(attrgetter(f"f{number}"), structs))
        table.add(field, *_typed(pa.array(values, _as_decoded(field).type), field.type))
    return table


@functools.lru_cache(maxsize=32)
def _decoder(fields: tuple[pa.Field, ...]) -> "msgspec.json.Decoder[Any]":
    members = [
        (f"f{number}", _hint(field), None if field.nullable else msgspec.NODEFAULT)
        for number, field in enumerate(fields)
    ]
    names = {f"f{number}": field.name for number, field in enumerate(fields)}
    record = msgspec.defstruct("Record", members, rename=names, kw_only=True, gc=False)
    return msgspec.json.Decoder(record, dec_hook=_digits, float_hook=str)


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


def _typed(column: pa.Array, kind: pa.DataType) -> tuple[pa.Array, Reasons]:
    """Converts the text that stands for other types, however deep it lies."""
    if column.type == kind:
        return column, {}
    if not (fields := children(kind)):
        return from_text(column, kind, None)
    is_struct, is_map = pa.types.is_struct(kind), pa.types.is_map(kind)
    parts = column.flatten() if is_struct else [column.items if is_map else column.values]
    arrays, reasons = [], Reasons()
    for part, field in zip(parts, fields, strict=True):
        array, misfits = _typed(part, field.type)
        arrays.append(array)
        rows = list(misfits)
        if not is_struct:
            rows = (np.searchsorted(column.offsets.to_numpy(), rows, "right") - 1).tolist()
        for row, reason in zip(rows, misfits.values(), strict=True):
            reasons.setdefault(row, f"in {field.name!r}, {reason}" if is_struct else reason)
    held = with_children(kind, [f.with_type(a.type) for f, a in zip(fields, arrays, strict=True)])
    if is_map:
        entries = [held.key_field, held.item_field]
        arrays = [pa.StructArray.from_arrays([column.keys, *arrays], fields=entries)]
    buffers = column.buffers()[: held.num_buffers]
    return pa.Array.from_buffers(held, len(column), buffers, children=arrays), reasons
