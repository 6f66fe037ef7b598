"""Works out a file's layout from its first bytes: codec, encoding, line end and header."""

import re
from collections.abc import Iterator

from beam_textstream.compression import detect
from beam_textstream.compression.codec import START, Stored
from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.framing import encodings, plausibility
from beam_textstream.framing.cutter import Mark
from beam_textstream.framing.dialect import Dialect
from beam_textstream.options import MIB, Options
from beam_textstream.plan.decoding import Lookahead, decode
from beam_textstream.plan.header import read_header
from beam_textstream.plan.model import File, Layout
from beam_textstream.storage.readahead import open_range

SAMPLE_BYTES = 16 * 1024
_NEWLINE_SAMPLE_BYTES = MIB
_FIRST_LINE = Mark(0, 1)
# Every signature and byte-order mark has a NUL, starts in one of these ways, or soon has a
# control character.
_ORDINARY_START = re.compile(rb"(?!BZh|\x28\xb5|[\xef\xfe\xff])[^\x00-\x08\x0e-\x1f]{10}")
_BEAM_SUFFIXES = (".bz2", ".deflate", ".gz", ".lzma", ".xz", ".zst", ".zstd")


def layout_of(file: File, context: Context) -> Layout:
    """Opens a file only to find its layout."""
    with open_range(context.storage, file.stat) as source:
        return sniff(source, file, context)[0]


def sniff(source: Stored, file: File, context: Context) -> tuple[Layout, Iterator[bytes]]:
    """Returns the layout, and the decoded bytes from the first record after the header on."""
    head = source.peek(SAMPLE_BYTES)
    if layout := ordinary_layout(head, file, context):
        return layout, decode(source, None, START, context.counters)

    options = context.sources.options_for(file.source)
    codec = _codec(head[: detect.HEAD_BYTES], file, context, options)
    stream = Lookahead(decode(source, codec, START, context.counters))
    if options.like_beam:
        dialect, mark_bytes = options.dialect(options.encoding), 0
    else:
        dialect, mark_bytes = _dialect(stream, options)
    stream.drop(mark_bytes)

    body, header = Mark(mark_bytes, 1), None
    if dialect.quotechar is not None:
        _check_separator(stream, dialect, least_fields=2)
    if options.skip_header_lines:
        body, header = read_header(stream, dialect, body, options)
        # A title hides the table from the first look. But it may be the name of a lone column,
        # whose values have a decimal comma, so more is asked of the evidence.
        if dialect.quotechar is not None:
            _check_separator(stream, dialect, least_fields=3)
    return Layout(codec, dialect, mark_bytes, body, header), stream


def ordinary_layout(head: bytes, file: File, context: Context) -> Layout | None:
    """Returns the layout if the checks below, a small file's main cost, would find nothing."""
    dialect = context.sources.options_for(file.source).ordinary_dialect
    if (
        dialect is not None
        and _ORDINARY_START.match(head) is not None
        and 0 not in head
        and b"\n" in head
        and "?" not in file.stat.path
        and detect.codec_for_suffix(file.stat.path) is None
    ):
        return Layout(None, dialect, 0, _FIRST_LINE, None)
    return None


def _codec(head: bytes, file: File, context: Context, options: Options) -> str | None:
    if options.compression != "auto":
        return options.compression
    name = file.stat.path
    if file.stat.data is None and "://" in name:
        name = context.storage.store(name).split_name(name)[0]
    if not options.like_beam:
        return detect.detect(head, name)
    if name.lower().endswith(_BEAM_SUFFIXES):
        return detect.codec_for_suffix(name)
    # Beam's GCS reader inflates an object that has `Content-Encoding: gzip`, whatever its name.
    is_transcoded = name.startswith("gs://") and detect.codec_for_signature(head) == "gzip"
    return "gzip" if is_transcoded else None


def _dialect(stream: Lookahead, options: Options) -> tuple[Dialect, int]:
    head = stream.peek(SAMPLE_BYTES)
    if options.encoding is not None or options.compression is not None:
        plausibility.check_not_container(head)
        if inner := detect.codec_for_signature(head):
            is_off = options.compression is None
            cure = "try compression='auto'" if is_off else "decompress it once first"
            raise Fault("corrupt", f"the text is still compressed with {inner}; {cure}")

    encoding, mark_bytes = encodings.choose_encoding(head, options.encoding)
    dialect = options.dialect(encoding)
    if not mark_bytes:
        plausibility.check_encoding(head, dialect)
    else:
        try:
            dialect.framer  # noqa: B018 - the mark may have changed what can be framed
        except ValueError as error:
            raise Fault("corrupt", f"the file is marked as {encoding}, and {error}") from None

    is_default = dialect.delimiter is None and not dialect.takes_any_newline
    if is_default and not _contains(head, "\n", dialect):
        head = stream.peek(_NEWLINE_SAMPLE_BYTES)
        if not _contains(head, "\n", dialect) and _contains(head, "\r", dialect):
            dialect = dialect._replace(newline="\r")
    return dialect, mark_bytes


def _contains(data: bytes, character: str, dialect: Dialect) -> bool:
    encoded, alphabet = dialect.encode(character), dialect.framer.alphabet
    if len(encoded) == 1:
        return encoded in data
    return bool((alphabet.units(data) == alphabet.units(encoded)[0]).any())


def _check_separator(stream: Lookahead, dialect: Dialect, least_fields: int) -> None:
    sample = stream.peek(SAMPLE_BYTES)
    plausibility.check_separator(sample, dialect, len(sample) < SAMPLE_BYTES, least_fields)
