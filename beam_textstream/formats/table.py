"""Parsed records as Arrow columns. Every output is made from these, so the outputs agree."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_textstream.formats import objects
from beam_textstream.formats.base import Format, Reasons
from beam_textstream.formats.values import from_text, indexes_of
from beam_textstream.framing.alphabets import Indexes


@dataclasses.dataclass
class Table:
    """A `Parsed` of columns. A bad row stays in them until `finish`."""

    format: Format
    indexes: Indexes
    reasons: Reasons
    fields: list[pa.Field] = dataclasses.field(default_factory=list)
    columns: list[pa.Array] = dataclasses.field(default_factory=list)

    def add(self, field: pa.Field, column: pa.Array, reasons: Reasons) -> None:
        """Adds a column, with reasons by row. A row keeps the first reason that it is given."""
        self.fields.append(field)
        self.columns.append(column)
        for row, reason in reasons.items():
            self.reasons.setdefault(int(self.indexes[row]), f"column {field.name!r}: {reason}")

    def fill(self, name: str, values: Indexes | Sequence[str] | str | None) -> None:
        if isinstance(values, str | None):
            column = pa.repeat(pa.scalar(values, pa.string()), len(self.indexes))
        else:
            column = pa.array(values, None if isinstance(values, np.ndarray) else pa.string())
        schema = self.format.schema
        field = schema.arrow.field(name) if schema else pa.field(name, column.type)
        reasons = {}
        if column.null_count and not field.nullable:
            reason = f"the file has no {self.format.places[name]}; make the column optional"
            reasons = dict.fromkeys(indexes_of(column.is_null()), reason)
        if column.type != field.type:
            column, misfits = from_text(column.cast(pa.string()), field.type, None)
            reasons.update(misfits)
        self.add(field, column, reasons)

    def finish(self, output: str) -> Iterable[Any]:
        schema, fields, columns = self.format.schema, self.fields, self.columns
        if self.reasons:
            is_good = ~np.isin(self.indexes, list(self.reasons))
            self.indexes, mask = self.indexes[is_good], pa.array(is_good)
            columns = [each.filter(mask) for each in columns]
        if not len(self.indexes):
            return ()
        if schema is not None:
            by_name = {field.name: column for field, column in zip(fields, columns, strict=True)}
            fields = list(schema.arrow)
            columns = [by_name[field.name] for field in fields]
        if output == "arrow":
            columns = [each.cast(field.type) for each, field in zip(columns, fields, strict=True)]
            return [pa.RecordBatch.from_arrays(columns, schema=schema.arrow)]
        return objects.records(columns, fields, None if output == "dicts" else schema.row_type)
