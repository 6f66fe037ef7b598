"""CSV records as columns. Arrow cuts them into fields, and `values` types those."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from beam_textstream.formats import text_table
from beam_textstream.formats.base import Reasons
from beam_textstream.formats.table import Table
from beam_textstream.formats.text import TextFormat
from beam_textstream.formats.values import bytes_of, has_only, indexes_of
from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.arrow import text_column
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.dialect import Dialect

_STRAY_MARK = (
    "a byte-order mark is in the middle of the file, as when files are joined with cat; "
    "read them apart"
)
_NOT_ONE_ROW = "a line end inside the record is neither quoted nor escaped; check quotechar"


def parse(block: Block, names: tuple[str, ...], format_: TextFormat, errors: str) -> Table:
    wanted = text_table.wanted(names, format_)
    splitter = _Splitter(block.dialect, len(names), wanted)
    indexes, rows = splitter.split(text_column(block, True, errors))
    texts: list[pa.Array | None] = [None] * len(names)
    for place in wanted:
        texts[place] = rows[str(place)].chunk(0)
    return text_table.typed(names, texts, indexes, splitter.reasons, format_)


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
