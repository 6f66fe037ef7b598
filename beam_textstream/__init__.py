"""A fast, splittable text reader for Apache Beam that knows where every line came from."""

from beam_textstream.errors import StorageError, TextStreamError, UnreadableError
from beam_textstream.find.sources import TextFile
from beam_textstream.line_reader import LineReader
from beam_textstream.options import ReadOptions
from beam_textstream.output.arrow import arrow_schema
from beam_textstream.pipeline.engine import ReadResult
from beam_textstream.pipeline.read import ReadAllFromTextStream, ReadFromTextStream
from beam_textstream.records import BytesLine, BytesLineRow, Line, LineRow, ReadFailure

__all__ = [
    "BytesLine",
    "BytesLineRow",
    "Line",
    "LineReader",
    "LineRow",
    "ReadAllFromTextStream",
    "ReadFailure",
    "ReadFromTextStream",
    "ReadOptions",
    "ReadResult",
    "StorageError",
    "TextFile",
    "TextStreamError",
    "UnreadableError",
    "arrow_schema",
]
