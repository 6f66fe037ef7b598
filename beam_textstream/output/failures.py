"""How a fault is told to the user: as an error, or as a dead letter."""

from beam_textstream.errors import Fault, UnreadableError
from beam_textstream.files import File
from beam_textstream.options import Options
from beam_textstream.read.batch import Batch
from beam_textstream.records import ReadFailure, portable_metadata
from beam_textstream.redaction import redact


def error_of(fault: Fault, file: File) -> UnreadableError:
    message = _message(fault, file, fault.offset, fault.line)
    return UnreadableError(message, fault.kind, file.path, fault.offset, fault.line)


def dead_letter(fault: Fault, batch: Batch, options: Options) -> ReadFailure:
    """Returns the failure, or raises it if the user has not asked for dead letters."""
    file, offset, line = batch.file, fault.offset, fault.line
    if not options.dead_letters:
        raise error_of(fault, file)
    if not options.numbers_lines:
        # Whether they happen to be known depends on the cuts, and the result must not.
        offset, line = offset if batch.layout.codec is None else None, None
    return ReadFailure(
        key=file.key,
        path=file.path,
        offset=offset,
        line_number=line,
        kind=fault.kind,
        message=_message(fault, file, offset, line),
        data=fault.data,
        metadata=portable_metadata(file.source.metadata),
    )


def _message(fault: Fault, file: File, offset: int | None, line: int | None) -> str:
    place = [redact(file.path)]
    if line is not None:
        place.append(f"line {line}")
    if offset is not None:
        place.append(f"offset {offset}")
    return f"{', '.join(place)}: {fault.reason}"
