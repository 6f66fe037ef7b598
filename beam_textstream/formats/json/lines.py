"""JSON Lines."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from beam_textstream.formats.base import Format, Parsed
from beam_textstream.formats.json import dicts
from beam_textstream.framing.blocks import Block

if TYPE_CHECKING:
    import pyarrow as pa

    from beam_textstream.options import Options


@dataclasses.dataclass(frozen=True)
class JsonLines(Format):
    """One JSON object a record. docs/csv-and-json.md has the rules."""

    def parse(self, block: Block, columns: Any, options: "Options") -> Parsed:
        if self.schema is None:
            return dicts.parse(block, options.errors)
        from beam_textstream.formats.json import table

        return table.parse(block, self, options.errors)

    def infer(self, records: Sequence[dict[str, Any]]) -> "list[pa.Field]":
        from beam_textstream.formats.json.inference import fields_of

        return fields_of(records)
