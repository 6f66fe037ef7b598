"""Skips a file's header, and keeps it if asked."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np

from beam_textstream.cursor import Cursor
from beam_textstream.errors import Fault
from beam_textstream.framing import encodings
from beam_textstream.framing.blocks import BLOCK_BYTES, Block
from beam_textstream.framing.cutter import Cutter, Mark
from beam_textstream.framing.dialect import Dialect
from beam_textstream.options import MIB, Options

MAX_HEADER_BYTES = MIB


def read_header(text: Cursor, dialect: Dialect, first: Mark, options: Options) -> tuple[Mark, Any]:
    """Moves `text` past the header. Returns where it stopped, and the header if it is kept."""
    limit = options.max_line_bytes
    if options.keep_header:
        limit = min(limit, MAX_HEADER_BYTES)
    cutter = Cutter(dialect, first, first.offset, limit)
    body, left, kept = first, options.skip_header_lines, list[Any]()
    # The end of the header may be seen only a chunk late, so the last few bytes are kept.
    recent, is_last = b"", False
    while left and not is_last:
        chunk = text.read(BLOCK_BYTES)
        recent, is_last = recent[-dialect.framer.longest_end :] + chunk, not chunk
        for item in cutter.finish() if is_last else cutter.feed(chunk):
            if isinstance(item, Fault):
                raise _header_too_long(limit, options)
            block = item if item.records <= left else item.slice(0, left)
            check_quotes(block)
            body, left = Mark(block.end, block.next_line), left - block.records
            if options.keep_header:
                if block.end - first.offset > MAX_HEADER_BYTES:
                    raise _header_too_long(MAX_HEADER_BYTES, options)
                kept += _header_texts(block, options)
            if not left:
                break
        if left and cutter.overlong:
            raise _header_too_long(limit, options)
    text.unread(recent[len(recent) - (text.position - body.offset) :])
    joiner: Any = b"\n" if dialect.encoding is None else "\n"
    return body, joiner.join(kept) if options.keep_header else None


def check_quotes(block: Block) -> None:
    """A stray quote in a title runs on to the next one, and would take rows away with it."""
    dialect = block.dialect
    if dialect.quotechar is None:
        return
    encoding = dialect.encoding or "latin-1"
    starts, _, ends, lines = block.bounds()
    is_ended = block.data.endswith((dialect.encode("\n"), dialect.encode("\r")))
    for index in np.flatnonzero(np.diff(lines) > is_ended).tolist():
        record = block.data[starts[index] : ends[index]].decode(encoding, "replace")
        record_lines = io.StringIO(record + "\n\n", newline="")
        try:
            next(csv.reader(record_lines, strict=True, **dialect.csv_marks))
        except csv.Error:
            reason = (
                "a quote that opens in this header line is not properly closed, so rows would be "
                "skipped with it; mend it, or check quotechar"
            )
            raise block.fault(index, "corrupt", reason) from None


def _header_texts(block: Block, options: Options) -> Iterable[Any]:
    try:
        return block.texts(errors=options.errors)
    except UnicodeDecodeError as error:
        reason = encodings.explain(error, str(block.dialect.encoding))
        raise Fault("corrupt", f"the header cannot be kept, as {reason}") from None


def _header_too_long(limit: int, options: Options) -> Fault:
    if limit == MAX_HEADER_BYTES and options.keep_header:
        cure = f"keep_header copies at most {limit} bytes to every line; turn it off"
    else:
        cure = f"a line of it is longer than max_line_bytes={limit}; raise that"
    return Fault("too_long", f"the header is too long: {cure}, or check the delimiter")
