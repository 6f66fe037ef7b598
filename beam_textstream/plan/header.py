"""Skips a file's header, and keeps it if asked."""

from collections.abc import Iterable
from typing import Any

from beam_textstream.errors import Fault
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Cutter, Mark, Overlong
from beam_textstream.framing.dialect import Dialect
from beam_textstream.options import MIB, Options
from beam_textstream.plan.decoding import Lookahead
from beam_textstream.read.problems import decoding_reason

MAX_HEADER_BYTES = MIB


def read_header(
    stream: Lookahead, dialect: Dialect, first: Mark, options: Options
) -> tuple[Mark, Any]:
    """Moves `stream` past the header. Returns where it stopped, and the header if it is kept."""
    limit = options.max_line_bytes
    if options.keep_header:
        limit = min(limit, MAX_HEADER_BYTES)
    cutter = Cutter(dialect, first, first.offset, limit)
    body, left, kept = first, options.skip_header_lines, list[Any]()
    # The end of the header may be seen only a chunk late, so the last few bytes are kept.
    recent, fed, is_last = b"", first.offset, False
    while left and not is_last:
        chunk = next(stream, b"")
        is_last = not chunk
        recent, fed = recent[-dialect.framer.longest_end :] + chunk, fed + len(chunk)
        for item in cutter.finish() if is_last else cutter.feed(chunk):
            if isinstance(item, Overlong):
                raise _header_too_long(limit, options)
            if not isinstance(item, Block):
                raise Fault("corrupt", "a quote in the header is never closed; check quotechar")
            block = item if item.records <= left else item.slice(0, left)
            body, left = Mark(block.end, block.next_line), left - block.records
            if options.keep_header:
                if block.end - first.offset > MAX_HEADER_BYTES:
                    raise _header_too_long(MAX_HEADER_BYTES, options)
                kept += _header_texts(block, options)
            if not left:
                break
        if left and cutter.overlong:
            raise _header_too_long(limit, options)
    stream.unread(recent[len(recent) - (fed - body.offset) :])
    joiner: Any = b"\n" if dialect.encoding is None else "\n"
    return body, joiner.join(kept) if options.keep_header else None


def _header_texts(block: Block, options: Options) -> Iterable[Any]:
    try:
        return block.texts(errors=options.errors)
    except UnicodeDecodeError as error:
        reason = decoding_reason(error, str(block.dialect.encoding))
        raise Fault("corrupt", f"the header cannot be kept, as {reason}") from None


def _header_too_long(limit: int, options: Options) -> Fault:
    if limit == MAX_HEADER_BYTES and options.keep_header:
        cure = f"keep_header copies at most {limit} bytes to every line; turn it off"
    else:
        cure = f"a line of it is longer than max_line_bytes={limit}; raise that"
    return Fault("too_long", f"the header is too long: {cure}, or check the delimiter")
