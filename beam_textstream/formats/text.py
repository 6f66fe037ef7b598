"""What the formats share whose values are all written as text: CSV and logs."""

import dataclasses
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from beam_textstream.formats.base import Format
from beam_textstream.settings import setting

if TYPE_CHECKING:
    import pyarrow as pa


class Spelling(NamedTuple):
    """How values that are not text are written as text."""

    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    timestamp_format: str | None = None


@dataclasses.dataclass(frozen=True)
class TextFormat(Format):
    """Its `parse` cuts records into columns of text, which `text_table.typed` converts."""

    _: dataclasses.KW_ONLY
    null_values: Sequence[str] = setting(("",), "what stands for no value", flag="--null-value")
    decimal: str = setting(".", "the mark before a fraction")
    thousands: str | None = setting(None, "the mark between groups of digits")
    date_format: str | None = setting(None, "for strptime; by default ISO 8601")
    timestamp_format: str | None = setting(None, "for strptime; by default ISO 8601")

    def __post_init__(self) -> None:
        super().__post_init__()
        nulls = (self.null_values,) if isinstance(self.null_values, str) else self.null_values
        if not all(isinstance(each, str) for each in nulls):
            raise TypeError(f"null_values must be strings, not {nulls!r}")
        object.__setattr__(self, "null_values", tuple(sorted(nulls)))
        _check_mark("decimal", self.decimal)
        if self.thousands is not None:
            _check_mark("thousands", self.thousands)
        if self.decimal == self.thousands:
            raise ValueError(f"decimal and thousands are both {self.decimal!r}; set each")
        for name in ("date_format", "timestamp_format"):
            if (pattern := getattr(self, name)) is not None:
                _check_time_format(name, pattern)
        for field in self.fields if self.schema else ():
            if field.type.num_fields:
                raise TypeError(f"column {field.name!r} is nested, which text cannot hold")

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.thousands, self.date_format, self.timestamp_format)

    def infer(self, records: Sequence[dict[str, Any]]) -> "list[pa.Field]":
        from beam_textstream.formats.text_table import infer

        return infer(records, self)


def _check_mark(name: str, mark: object) -> None:
    if not (isinstance(mark, str) and re.fullmatch(r"[^\w+-]|_", mark)):
        raise ValueError(f"{name} must be one character that is no digit or sign, not {mark!r}")


def _check_time_format(name: str, pattern: str) -> None:
    moment = datetime(2026, 12, 31, tzinfo=UTC)
    try:
        is_whole = datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
    except (ValueError, TypeError, re.error):
        is_whole = False
    if not is_whole or "%Z" in pattern:  # `strptime` reads a zone's name, and then ignores it.
        raise ValueError(
            f"{name} must be a strptime format with a year and no %Z, such as '%d/%m/%Y', "
            f"not {pattern!r}"
        )
