"""Infers a schema from the first records of the first files. Every column is optional."""

import dataclasses
import logging
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from typing import Any

import pyarrow as pa

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.find.files import File, find
from beam_textstream.find.sources import Source
from beam_textstream.formats import Csv, Format, columns_named
from beam_textstream.framing.blocks import Block
from beam_textstream.limits import MAX_COLUMNS, MAX_SCHEMA_DEPTH
from beam_textstream.options import MIB, Options
from beam_textstream.output.failures import error_of
from beam_textstream.output.form import Form, convert
from beam_textstream.output.values import from_text
from beam_textstream.plan.layout import layout_of
from beam_textstream.plan.ranges import FileRange
from beam_textstream.read.batch import Batch
from beam_textstream.read.reader import Reader
from beam_textstream.schema import WORDS

_LOGGER = logging.getLogger(__name__)

SAMPLED_FILES = 10
SAMPLED_RECORDS = 2000  # Of each file.
_SAMPLED_BYTES = 4 * MIB
_OPENED_FILES = 1000
_LEADING_ZERO_OR_PLUS = re.compile(r"-?0\d|\+")
_LONG_INTEGER = re.compile(r"-?\d{16,}$")
_EXACT_IN_FLOAT = 2**53


def infer(sources: Sequence[Source], options: Options, as_dicts: Form) -> Format:
    """Returns the format with a schema. `as_dicts` reads its records with none."""
    format_ = options.format
    assert format_ is not None
    sample = _Sample(as_dicts, Context(options))
    files = islice(find(sources, sample.context), _OPENED_FILES)
    records = list(chain.from_iterable(islice(filter(None, map(sample.of, files)), SAMPLED_FILES)))
    if isinstance(format_, Csv):
        fields = _csv_fields(records or [dict.fromkeys(sample.columns)], format_)
    else:
        fields = _json_fields(records, 1)
    if not (fields := [each for each in fields if each.name not in format_.places]):
        raise sample.error or ValueError("there is no record to infer a schema from; give one")
    _LOGGER.info("Inferred the columns %s", ", ".join(f"{f.name}: {f.type}" for f in fields))
    return dataclasses.replace(format_, schema=pa.schema(fields))


@dataclasses.dataclass
class _Sample:
    """Reads the start of files. What is bad is left for the read itself to report."""

    form: Form
    context: Context
    columns: tuple[str, ...] = ()
    error: Exception | None = None

    def of(self, file: File) -> list[dict[str, Any]]:
        with closing(self._records(file)) as records:
            return list(islice(records, SAMPLED_RECORDS))

    def _records(self, file: File) -> Generator[dict[str, Any], None, None]:
        reader = Reader([FileRange(file)], self.context)
        reader.block_bytes = MIB // 8
        with closing(reader.batches()) as batches:
            for batch in batches:
                if self.context.options.reads_only_news and _is_unended(batch):
                    return  # Half a value would look like one of another type.
                _, records, faults = convert(batch, self.form, self.context)
                self._note(faults, batch.file)
                yield from records
                if batch.end.offset > _SAMPLED_BYTES:
                    return
        if not (self.columns or self.error or file.is_whole_archive):
            self.columns = layout_of(file, self.context).columns or ()

    def _note(self, faults: Sequence[Fault], file: File) -> None:
        if faults and self.error is None:
            self.error = error_of(faults[0], file)


def _is_unended(batch: Batch) -> bool:
    return isinstance(batch.content, Block) and batch.content.is_unended


def _csv_fields(records: Iterable[dict[str, Any]], format_: Csv) -> list[pa.Field]:
    columns: dict[str, set[str | None]] = {}
    for names, rows in groupby(records, tuple):
        # A column is that of an earlier file if it would be found under that name.
        known = tuple(columns)
        earlier = {
            found[0]: name
            for name, found in zip(known, columns_named(known, names), strict=True)
            if found
        }
        for index, texts in enumerate(zip(*map(dict.values, rows), strict=True)):
            columns.setdefault(earlier.get(index, names[index]), set()).update(texts)
    return [pa.field(name, _csv_type(texts, format_)) for name, texts in columns.items()]


def _csv_type(sampled: set[str | None], format_: Csv) -> pa.DataType:
    texts = sorted({each.strip() for each in sampled if each} - {*format_.null_values})
    words = ["date", "local_timestamp", "timestamp"]
    if {each.lower() for each in texts} <= {"true", "false"}:
        words = ["bool"]
    elif not any(map(_LEADING_ZERO_OR_PLUS.match, texts)):  # A postcode, or a phone number.
        words.insert(0, "decimal" if any(map(_LONG_INTEGER.match, texts)) else "float")
        if not any(format_.decimal in each for each in texts):
            words.insert(0, "int")

    def fits(kind: pa.DataType, some: list[str]) -> bool:
        return not from_text(pa.array(some, pa.string()), kind, format_.spelling)[1]

    kinds = (WORDS[word] for word in words if texts)
    return next((k for k in kinds if fits(k, texts[:1]) and fits(k, texts)), pa.string())


def _json_fields(objects: Iterable[dict[str, Any]], depth: int) -> list[pa.Field]:
    values = defaultdict(list)
    for name, value in chain.from_iterable(map(dict.items, objects)):
        values[name].append(value)
    if len(values) > MAX_COLUMNS or depth > MAX_SCHEMA_DEPTH:
        raise ValueError(
            f"a schema has at most {MAX_COLUMNS} columns and {MAX_SCHEMA_DEPTH} levels, and the "
            "sample has more; give a schema, or pass output='dicts'"
        )
    return [pa.field(name, _json_type(each, depth)) for name, each in values.items()]


def _json_type(values: Iterable[Any], depth: int) -> pa.DataType:
    """The type of most values. The records that have another will be failures."""
    by_class = defaultdict(list)
    for value in values:
        if value is not None:
            by_class[float if type(value) is int else type(value)].append(value)
    commonest, present = max(by_class.items(), key=lambda e: len(e[1]), default=(str, []))
    if commonest is dict:
        fields = _json_fields(present, depth + 1)
        return pa.struct(fields) if fields else pa.map_(pa.string(), pa.string())
    if commonest is list:
        return pa.list_(_json_type(chain.from_iterable(present), depth + 1))
    if commonest is not float:
        return WORDS[commonest.__name__]
    integers = [each for each in present if type(each) is int]
    largest = max(map(abs, integers), default=0)
    if len(integers) == len(present) and largest < 2**63:
        return WORDS["int"]
    return WORDS["float" if largest <= _EXACT_IN_FLOAT else "decimal"]
