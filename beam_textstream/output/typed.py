"""Typed records in every form. All are made from the same checked columns, so they agree."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_textstream.formats import Format
from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.output import objects
from beam_textstream.output.form import Converted
from beam_textstream.output.lines import keyed
from beam_textstream.output.places import from_source, parse_faults
from beam_textstream.output.values import Reasons, from_text, indexes_of
from beam_textstream.read.batch import Batch


class Table(NamedTuple):
    """What a format makes of a block.

    Attributes:
        indexes: The record that each row came from.
        columns: A bad row is still in them.
        reasons: By record, for bad rows and for records that gave no row.
    """

    indexes: Indexes
    fields: list[pa.Field]
    columns: list[pa.Array]
    reasons: Reasons

    def add(self, field: pa.Field, column: pa.Array, reasons: Reasons) -> None:
        """Adds a column. A row keeps the first reason that it is given."""
        self.fields.append(field)
        self.columns.append(column)
        for row, reason in reasons.items():
            self.reasons.setdefault(int(self.indexes[row]), f"column {field.name!r}: {reason}")


@dataclasses.dataclass(frozen=True)
class Typed:
    options: Options
    format: Format
    read_table: Callable[[Block, Batch, Options], Table]

    @property
    def element_type(self) -> Any:
        if self.options.output in ("arrow", "dicts"):
            return pa.RecordBatch if self.options.output == "arrow" else dict[str, Any]
        row_type = self.format.schema.row_type
        return tuple[str, row_type] if self.options.output == "keyed" else row_type  # type: ignore[valid-type]

    def convert(self, block: Block, batch: Batch) -> Converted:
        table = self.read_table(block, batch, self.options)
        self._add_places(table, block, batch)
        indexes, fields, columns, reasons = table
        if reasons:
            is_good = ~np.isin(indexes, list(reasons))
            indexes, mask = indexes[is_good], pa.array(is_good)
            columns = [each.filter(mask) for each in columns]
        if self.format.schema is not None:
            by_name = {field.name: column for field, column in zip(fields, columns, strict=True)}
            fields = list(self.format.arrow_schema)
            columns = [by_name[field.name] for field in fields]
        good = block.select(indexes)
        elements = self._elements(columns, fields, batch) if good else ()
        return Converted(good, elements, parse_faults(block, reasons))

    def _add_places(self, table: Table, block: Block, batch: Batch) -> None:
        for name, values in from_source(self.format, block, batch, self.options).items():
            if isinstance(values, np.ndarray):
                column = pa.array(values[table.indexes])
            else:
                column = pa.repeat(pa.scalar(values, pa.string()), len(table.indexes))
            schema = self.format.schema
            field = schema.arrow.field(name) if schema else pa.field(name, column.type)
            reasons = {}
            if column.null_count and not field.nullable:
                reason = f"the file has no {self.format.places[name]}; make the column optional"
                reasons = dict.fromkeys(indexes_of(column.is_null()), reason)
            if column.type != field.type:
                column, misfits = from_text(column.cast(pa.string()), field.type, None)
                reasons.update(misfits)
            table.add(field, column, reasons)

    def _elements(
        self, columns: list[pa.Array], fields: list[pa.Field], batch: Batch
    ) -> Iterable[Any]:
        output = self.options.output
        if output == "arrow":
            columns = [each.cast(field.type) for each, field in zip(columns, fields, strict=True)]
            return [pa.RecordBatch.from_arrays(columns, schema=self.format.arrow_schema)]
        row_type = None if output == "dicts" else self.format.schema.row_type
        rows = objects.records(columns, fields, row_type)
        return keyed(batch.file.key, rows) if output == "keyed" else rows
