"""Where typed records lie: in their own columns, and in their faults."""

from collections.abc import Mapping

from beam_textstream.errors import Fault
from beam_textstream.formats import Format
from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.output.lines import has_offsets
from beam_textstream.read.batch import Batch
from beam_textstream.records import portable_metadata


def from_source(
    format_: Format, block: Block, batch: Batch, options: Options
) -> dict[str, Indexes | str | None]:
    """Returns, for each `from_source` column, a number for each record or one value for all."""
    if not format_.from_source:
        return {}
    # JSON would put quotes around a date.
    metadata = {
        name: value.isoformat() if hasattr(value, "isoformat") else value
        for name, value in batch.metadata.items()
        if value is not None
    }
    known: dict[str, Indexes | str | None] = {
        "path": batch.file.path,
        "key": batch.file.key,
        "line_number": block.line_array(),
        "offset": block.offset_array() if has_offsets(batch, options) else None,
        **{f"metadata.{name}": text for name, text in portable_metadata(metadata).items()},
    }
    return {name: known.get(place) for name, place in format_.places.items()}


def parse_faults(block: Block, reasons: Mapping[int, str]) -> list[Fault]:
    return [block.fault(index, "parse", reasons[index]) for index in sorted(reasons)]
