"""Tells Beam that our records are rows."""

import types
import typing
from typing import Any

from apache_beam import coders
from apache_beam.typehints import schemas

from beam_textstream import records
from beam_textstream.options import Options


def register_row(row_type: type) -> None:
    """What `coders.registry.register_row` does, in the releases of Beam that have it."""
    coders.registry.register_coder(row_type, coders.RowCoder)
    schemas.typing_to_runner_api(row_type)


def register_schema(options: Options) -> None:
    """Gives typed rows their coder."""
    if options.format is not None and options.output in ("rows", "keyed"):
        register_row(_respelled(options.format.schema.row_type))


def _respelled(hint: Any) -> Any:
    """Gives row classes equal annotations that Beam can read.

    It takes `str | None`, and an annotation in quotes, for any object at all. It would pickle
    such a column, and neither Parquet nor another language could take it.
    """
    if hasattr(hint, "_fields"):
        hints = typing.get_type_hints(hint)
        hint.__annotations__ = {name: _respelled(each) for name, each in hints.items()}
    if not (arguments := typing.get_args(hint)):
        return hint
    origin: Any = typing.Union if isinstance(hint, types.UnionType) else typing.get_origin(hint)
    return origin[tuple(map(_respelled, arguments))]


def register_records(_beam: object) -> None:
    for name in ("Line", "BytesLine", "LineRow", "BytesLineRow", "ReadFailure"):
        register_row(getattr(records, name))
