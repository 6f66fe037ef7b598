"""Tells Beam that typed records are rows."""

import types
import typing
from typing import Any

from beam_textstream.beam_compat import register_row
from beam_textstream.options import Options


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
