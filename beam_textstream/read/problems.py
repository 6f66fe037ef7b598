"""Something that could not be read, and how it is told to the user."""

from typing import NamedTuple

from beam_textstream.errors import FailureKind, Fault, UnreadableError
from beam_textstream.framing import encodings
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import EXCERPT_BYTES, Overlong
from beam_textstream.options import Options
from beam_textstream.plan.model import Batch, File, Layout
from beam_textstream.records import ReadFailure, portable_metadata
from beam_textstream.redaction import redact, redact_signature


class Problem(NamedTuple):
    file: File
    layout: Layout | None
    kind: FailureKind
    reason: str
    offset: int | None = None
    line: int | None = None
    data: bytes | None = None

    @classmethod
    def of(cls, file: File, fault: Fault, layout: Layout | None = None) -> "Problem":
        return cls(file, layout, fault.kind, fault.reason)

    def to_error(self) -> UnreadableError:
        path = redact_signature(self.file.path)
        return UnreadableError(self._message(), self.kind, path, self.offset, self.line)

    def to_failure(self, options: Options) -> ReadFailure:
        told = self
        if not options.numbers_lines:
            # Whether they happen to be known depends on the cuts, and the result must not.
            is_plain = self.layout is not None and self.layout.codec is None
            told = self._replace(line=None, offset=self.offset if is_plain else None)
        path = redact_signature(self.file.path)
        return ReadFailure(
            key=path if self.file.source.key is None else self.file.key,
            path=path,
            offset=told.offset,
            line_number=told.line,
            kind=self.kind,
            message=told._message(),
            data=self.data,
            metadata=portable_metadata(self.file.source.metadata),
        )

    def _message(self) -> str:
        place = [redact(self.file.path)]
        if self.line is not None:
            place.append(f"line {self.line}")
        if self.offset is not None:
            place.append(f"offset {self.offset}")
        return f"{', '.join(place)}: {self.reason}"


def too_long(file: File, layout: Layout, record: Overlong, options: Options) -> Problem:
    check = "the delimiter" if options.quotechar is None else "for a quote that is not closed"
    reason = (
        f"the line is longer than max_line_bytes={options.max_line_bytes}; "
        f"raise that, or check {check}"
    )
    return Problem(file, layout, "too_long", reason, record.offset, record.line, record.excerpt)


def undecodable(batch: Batch, record: Block, error: UnicodeDecodeError) -> Problem:
    reason = decoding_reason(error, str(record.dialect.encoding))
    data = error.object[:EXCERPT_BYTES]
    return Problem(batch.file, batch.layout, "decode", reason, record.offset, record.line, data)


def decoding_reason(error: UnicodeDecodeError, encoding: str) -> str:
    if encodings.unit_width(encoding) > 1:
        cure = "errors='replace'"
    else:
        other = "cp1252" if encoding == "utf-8" else "utf-8"
        cure = f"encoding={other!r} or whichever the file is in, or errors='replace'"
    return (
        f"byte 0x{error.object[error.start]:02X} is not {encoding.upper()} "
        f"(byte {error.start + 1} of the line); try {cure}"
    )
