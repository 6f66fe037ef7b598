"""Lines as Arrow record batches, straight from the block's buffers."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pyarrow as pa

from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.output.form import Converted
from beam_textstream.output.lines import has_offsets
from beam_textstream.read.batch import Batch
from beam_textstream.records import portable_metadata

_STORED_ONCE = pa.dictionary(pa.int32(), pa.string())


def arrow_schema(encoding: str | None = "utf-8") -> pa.Schema:
    """Returns the schema of the batches that `output="arrow"` gives under an `encoding`."""
    return _SCHEMAS[encoding is None]


_SCHEMAS = [
    pa.schema(
        [
            ("key", _STORED_ONCE),
            ("text", text_type),
            ("path", _STORED_ONCE),
            ("offset", pa.int64()),
            ("line_number", pa.int64()),
            ("metadata", pa.map_(_STORED_ONCE, _STORED_ONCE)),
        ]
    )
    for text_type in (pa.string(), pa.binary())
]


@dataclasses.dataclass(frozen=True)
class ArrowLines:
    options: Options
    element_type = pa.RecordBatch

    def convert(self, block: Block, batch: Batch) -> Converted:
        options, count = self.options, block.records
        zeros = np.zeros(count, np.int32)
        columns = [
            _lookup(zeros, batch.file.key),
            text_column(block, options.keep_ends, options.errors),
            _lookup(zeros, batch.file.path),
            _int_column(block.offset_array() if has_offsets(batch, options) else None, count),
            _int_column(block.line_array() if options.line_numbers else None, count),
            _metadata_column(portable_metadata(batch.metadata), count),
        ]
        schema = arrow_schema(options.encoding)
        return Converted(block, [pa.RecordBatch.from_arrays(columns, schema=schema)])


def _int_column(numbers: Indexes | None, count: int) -> pa.Array:
    return pa.nulls(count, pa.int64()) if numbers is None else _array(pa.int64(), numbers)


def text_column(block: Block, keep_ends: bool, errors: str) -> pa.Array:
    encoding, in_utf8 = block.dialect.encoding, block
    if encoding is None:
        return _take_texts(pa.binary(), block, keep_ends)
    try:
        if encoding != "utf-8":
            in_utf8 = _transcoded(block)
        elif not block.data.isascii():
            block.data.decode()
        # Valid text is cut inside a character only by a delimiter that is not text itself.
        if isinstance(in_utf8.dialect.delimiter, bytes):
            in_utf8.dialect.delimiter.decode()
        return _take_texts(pa.string(), in_utf8, keep_ends)
    except ValueError:  # Bad bytes, or marks that UTF-8 cannot frame. The slow way knows which.
        return pa.array(list(block.texts(keep_ends, errors)), pa.string())


def _transcoded(block: Block) -> Block:
    dialect, encoding = block.dialect, str(block.dialect.encoding)
    delimiter, escapechar = (
        mark and dialect.encode(mark).decode(encoding)
        for mark in (dialect.delimiter, dialect.escapechar)
    )
    block = dataclasses.replace(
        block,
        dialect=dialect._replace(encoding="utf-8", delimiter=delimiter, escapechar=escapechar),
        data=block.data.decode(encoding).encode(),
    )
    if len(block.bounds().starts) != block.records:
        raise ValueError("the records are not the same in UTF-8")
    return block


def _take_texts(kind: pa.DataType, block: Block, keep_ends: bool) -> pa.Array:
    """Views the block as texts and delimiters in turn, and takes the texts."""
    bounds, count = block.bounds(), block.records
    if keep_ends:
        edges = np.append(0, bounds.ends).astype(np.int32)
        return pa.Array.from_buffers(kind, count, [None, *map(pa.py_buffer, (edges, block.data))])
    edges = np.empty(2 * count + 1, np.int32)
    edges[0:-1:2] = bounds.starts
    edges[1::2] = bounds.stops
    edges[-1] = len(block.data)
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(block.data)]
    alternating = pa.Array.from_buffers(kind, 2 * count, buffers)
    return alternating.take(_array(pa.int32(), np.arange(0, 2 * count, 2, dtype=np.int32)))


def _metadata_column(metadata: dict[str, str], count: int) -> pa.Array:
    entries = np.tile(np.arange(len(metadata), dtype=np.int32), count)
    return pa.MapArray.from_arrays(
        _array(pa.int32(), np.arange(count + 1, dtype=np.int32) * len(metadata)),
        _lookup(entries, *metadata),
        _lookup(entries, *metadata.values()),
    )


def _lookup(indexes: Any, *values: str) -> pa.Array:
    return pa.DictionaryArray.from_arrays(_array(pa.int32(), indexes), strings(values), safe=False)


@functools.lru_cache(maxsize=16)
def strings(values: tuple[str, ...]) -> pa.Array:
    return pa.array(values, pa.string())


def _array(kind: pa.DataType, numbers: Any) -> pa.Array:
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])
