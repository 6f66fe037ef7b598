"""Formats make records into typed rows, and rows into records. A new one joins in `FORMATS`.

Nothing here does I/O, and only a format with a schema imports pyarrow.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from beam_textstream.formats.base import Format
from beam_textstream.formats.csv import Csv
from beam_textstream.formats.json.lines import JsonLines

# By the names that YAML, the command and `format="csv"` use.
FORMATS: dict[str, type[Format]] = {"csv": Csv, "jsonl": JsonLines, "json": JsonLines}

__all__ = ["FORMATS", "Csv", "Format", "JsonLines", "format_from_config"]


def format_from_config(config: str | Mapping[str, Any]) -> Format:
    """Builds a format from its name, or from a mapping of `type` and the format's arguments."""
    arguments: dict[str, Any] = dict(config) if isinstance(config, Mapping) else {"type": config}
    name = arguments.pop("type", None)
    kind = FORMATS.get(str(name).lower())
    if kind is None:
        raise ValueError(f"the type of a format must be one of {', '.join(FORMATS)}, not {name!r}")
    known = [each.name for each in dataclasses.fields(kind)]
    if unknown := [each for each in arguments if each not in known]:
        raise ValueError(f"{name} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    return kind(**arguments)
