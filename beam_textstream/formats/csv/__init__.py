"""Separated values."""

import dataclasses
from typing import TYPE_CHECKING, Any

from beam_textstream.formats.base import Header, Parsed, Sample
from beam_textstream.formats.text import TextFormat
from beam_textstream.framing.blocks import Block
from beam_textstream.settings import setting

if TYPE_CHECKING:
    from beam_textstream.options import Options


@dataclasses.dataclass(frozen=True)
class Csv(TextFormat):
    """Separated values, whose columns are found by name. docs/csv-and-json.md has the rules."""

    _: dataclasses.KW_ONLY
    header: bool = setting(True, "whether the columns are named above the rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.header, bool):
            raise TypeError("header must be True or False; to skip lines, pass skip_header_lines")

    @property
    def implied_options(self) -> dict[str, Any]:
        return {"quotechar": '"'}

    def check(self, options: "Options") -> None:
        marks = [
            each for each in (options.separator, options.quotechar, options.escapechar) if each
        ]
        if options.delimiter is not None or options.record_start is not None:
            raise ValueError(
                "CSV records end at line ends, so delimiter and record_start do not apply; for "
                "what comes between fields, pass separator"
            )
        if not all(0 < ord(each) < 128 for each in marks):
            raise ValueError("with Csv, separator, quotechar and escapechar must be ASCII")

    def read_header(self, sample: Sample, options: "Options") -> Header | None:
        from beam_textstream.formats.csv.sniff import find_header

        return find_header(sample, options)

    def parse(self, block: Block, columns: Any, options: "Options") -> Parsed:
        from beam_textstream.formats.csv.parse import parse

        return parse(block, columns, self, options.errors)
