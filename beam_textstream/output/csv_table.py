"""CSV records as columns. Arrow cuts them into fields, and `values` types those."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from beam_textstream.formats import Csv, columns_named
from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.dialect import Dialect
from beam_textstream.options import Options
from beam_textstream.output.arrow import strings, text_column
from beam_textstream.output.typed import Table
from beam_textstream.output.values import (
    Reasons,
    bytes_of,
    from_text,
    has_only,
    held_as,
    indexes_of,
    shown,
)
from beam_textstream.read.batch import Batch
from beam_textstream.schema import class_of

_STRAY_MARK = (
    "a byte-order mark is in the middle of the file, as when files are joined with cat; "
    "read them apart"
)
_NOT_ONE_ROW = "a line end inside the record is neither quoted nor escaped; check quotechar"


def read_table(block: Block, batch: Batch, options: Options) -> Table:
    format_, names = options.format, batch.layout.columns or ()
    assert isinstance(format_, Csv)
    fields = format_.fields if format_.schema else _text_fields(names, format_)
    found = columns_named(tuple(each.name for each in fields), names)
    splitter = _Splitter(block.dialect, len(names), [each[0] for each in found if each])
    indexes, texts = splitter.split(text_column(block, True, options.errors))

    table = Table(indexes, [], [], splitter.reasons)
    for field, places in zip(fields, found, strict=True):
        if places:
            table.add(field, *_column(texts[str(places[0])].chunk(0), field, format_))
        else:
            table.add(field, pa.nulls(len(indexes), held_as(field.type)), {})
    return table


def _text_fields(names: tuple[str, ...], format_: Csv) -> list[pa.Field]:
    """With no schema an empty value stays a string, unless the user has chosen null values."""
    has_nulls, places = format_.null_values != Csv.null_values, format_.places
    return [pa.field(name, pa.string(), has_nulls) for name in names if name not in places]


def _column(texts: pa.Array, field: pa.Field, format_: Csv) -> tuple[pa.Array, Reasons]:
    is_text = class_of(field.type) in (str, bytes)
    if is_text and not field.nullable:
        return texts.cast(field.type), {}
    bare = texts if is_text or has_only(texts, "!", "~") else pc.utf8_trim_whitespace(texts)
    is_null, reasons = _is_among(bare, tuple(format_.null_values)), {}
    if is_null.true_count:
        if not field.nullable:
            nulls = zip(indexes_of(is_null), texts.filter(is_null).to_pylist(), strict=True)
            cure = "stands for no value, and one is required; make the column optional"
            reasons = {row: f"{shown(text)} {cure}" for row, text in nulls}
        bare = pc.if_else(is_null, pa.scalar(None, pa.string()), bare)
    values, misfits = from_text(bare, field.type, format_.spelling)
    return values, reasons | misfits


def _is_among(texts: pa.Array, values: tuple[str, ...]) -> pa.Array:
    choices = strings(values)
    return pc.equal(texts, choices[0]) if len(values) == 1 else pc.is_in(texts, choices)


class _Splitter:
    """Cuts records into the wanted fields, and notes the records that cannot be cut."""

    def __init__(self, dialect: Dialect, width: int, wanted: list[int]) -> None:
        self.reasons: Reasons = {}
        self._marks = dialect.csv_marks
        self._names = list(map(str, range(max(width, 1))))
        self._types = dict.fromkeys(map(str, wanted or [0]), pa.string())

    def split(self, records: pa.Array) -> tuple[Indexes, pa.Table]:
        """Returns which records gave rows, and the rows, with columns named by their places."""
        separator, quote = (
            rf"\x{ord(self._marks[name] or self._marks['delimiter']):02x}"
            for name in ("delimiter", "quotechar")
        )
        empty = rf"(?:{quote}{quote})?"
        blank = rf"^(?:[ \t]*|{empty}(?:[ \t]*{separator}[ \t]*{empty})+)[\r\n]*$"
        is_left_out = pc.match_substring_regex(records, blank)
        if not has_only(records, "\0", "\x7f"):
            # Arrow drops a mark at the start of its input, and sees no opening quote after one.
            marked = pc.match_substring_regex(records, rf"^\x{{feff}}|{separator}\x{{feff}}{quote}")
            self.reasons.update(dict.fromkeys(indexes_of(marked), _STRAY_MARK))
            is_left_out = pc.or_(is_left_out, marked)
        indexes = np.arange(len(records))
        if is_left_out.true_count:
            is_kept = pc.invert(is_left_out)
            records, indexes = records.filter(is_kept), np.array(indexes_of(is_kept), np.intp)
        rows = self._rows(records, indexes)
        if self.reasons:
            indexes = indexes[~np.isin(indexes, list(self.reasons))]
        return indexes, rows.combine_chunks()

    def _rows(self, records: pa.Array, indexes: Indexes) -> pa.Table:
        """Halves the records until Arrow sees as many as there are, as positions rest on that."""
        if not len(records):
            return pa.schema(self._types).empty_table()
        uneven: list[Any] = []
        rows = self._parse(bytes_of(records), uneven)
        if rows is not None and len(rows) + len(uneven) == len(records):
            for row in uneven:
                self.reasons[int(indexes[row.number - 1])] = (
                    f"the record has {row.actual_columns} field{'s' * (row.actual_columns > 1)}, "
                    f"not {row.expected_columns}; check its separators and quotes"
                )
            return rows
        if len(records) == 1:
            self.reasons[int(indexes[0])] = _NOT_ONE_ROW
            return self._rows(records[:0], indexes[:0])
        halves = (slice(len(records) // 2), slice(len(records) // 2, None))
        return pa.concat_tables(self._rows(records[half], indexes[half]) for half in halves)

    def _parse(self, data: pa.Buffer, uneven: list[Any]) -> pa.Table | None:
        def skip(row: Any) -> str:
            uneven.append(row)
            return "skip"

        parsing = csv.ParseOptions(
            delimiter=self._marks["delimiter"],
            quote_char=self._marks["quotechar"] or False,
            escape_char=self._marks["escapechar"] or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        )
        reading = csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=self._names
        )
        converting = csv.ConvertOptions(
            check_utf8=False, column_types=self._types, include_columns=list(self._types)
        )
        try:
            return csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
