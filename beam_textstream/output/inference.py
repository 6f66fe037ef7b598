"""Infers a schema from the first records of the first files. Every column is optional."""

import dataclasses
import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.find.files import File, find
from beam_textstream.find.sources import Source
from beam_textstream.formats import Format
from beam_textstream.formats.schema import Schema
from beam_textstream.framing.blocks import Block
from beam_textstream.options import MIB, Options
from beam_textstream.output.failures import error_of
from beam_textstream.output.form import Form, convert
from beam_textstream.plan.layout import layout_of
from beam_textstream.plan.ranges import FileRange
from beam_textstream.read.batch import Batch
from beam_textstream.read.reader import Reader

_LOGGER = logging.getLogger(__name__)

SAMPLED_FILES = 10
SAMPLED_RECORDS = 2000  # Of each file.
_SAMPLED_BYTES = 4 * MIB
_OPENED_FILES = 1000


def infer(sources: Sequence[Source], options: Options, as_dicts: Form) -> Format:
    """Returns the format with a schema. `as_dicts` reads its records with none."""
    format_ = options.format
    assert format_ is not None
    sample = _Sample(as_dicts, Context(options))
    files = islice(find(sources, sample.context), _OPENED_FILES)
    records = list(chain.from_iterable(islice(filter(None, map(sample.of, files)), SAMPLED_FILES)))
    fields = format_.infer(records or [dict.fromkeys(sample.columns)])
    if not (fields := [each for each in fields if each.name not in format_.places]):
        raise sample.error or ValueError("there is no record to infer a schema from; give one")
    _LOGGER.info("Inferred the columns %s", ", ".join(f"{f.name}: {f.type}" for f in fields))
    return dataclasses.replace(format_, schema=Schema(pa.schema(fields), is_inferred=True))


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
                if self.context.options.is_incremental and _is_unended(batch):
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
