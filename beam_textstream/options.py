"""The options that every way of reading shares, checked in one place."""

import dataclasses
import difflib
import functools
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict, get_args

from beam_textstream.compression import detect
from beam_textstream.formats import Format, format_from_config
from beam_textstream.framing import encodings
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.framer import Framer

MIB = 1024 * 1024

Output = Literal["keyed", "text", "rows", "dicts", "arrow"]
Errors = Literal["strict", "replace", "ignore", "backslashreplace"]
Compression = str | None
Matching = str | bytes | Sequence[str] | Sequence[bytes] | re.Pattern[Any]
Overrides = tuple[tuple[str, Any], ...]


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of the readers. docs/reference.md gives their meanings."""

    format: Format | str | None
    output: Output
    line_numbers: bool
    encoding: str | None
    errors: Errors
    delimiter: str | bytes | None
    universal_newlines: bool
    keep_ends: bool
    skip_header_lines: int
    keep_header: bool
    quotechar: str | None
    separator: str | None
    escapechar: str | bytes | None
    record_start: str | bytes | re.Pattern[Any] | None
    matching: Matching | None
    exclude: str | Sequence[str] | None
    modified_after: datetime | str | None
    modified_before: datetime | str | None
    file_metadata: bool
    members: str | None
    bookmark: Any  # A `Bookmark`, or its folder.
    follow: float | None
    follow_for: float | None
    settle: float
    compression: Compression
    split_compressed: bool | Literal["auto"]
    allow_empty_match: bool
    max_line_bytes: int
    desired_bundle_size: int
    io_threads: int
    max_retries: int
    request_timeout: float
    storage_options: Mapping[str, Any] | None
    index_dir: str | os.PathLike[str] | None


class Policy(NamedTuple):
    """What names and first bytes are taken to mean. `textio` passes in Beam's rules."""

    syntax: Literal["glob", "beam"] = "glob"
    codec_of: Callable[[bytes, str], str | None] = detect.detect
    judges_text: bool = True  # Whether a file's start can change its dialect, or get it refused.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checked options: those of `ReadOptions`, and two that the entry points set."""

    format: Format | None = None
    output: Output = "keyed"
    line_numbers: bool = True
    encoding: str | None = "utf-8"
    errors: Errors = "strict"
    delimiter: str | bytes | None = None
    universal_newlines: bool = False
    keep_ends: bool = False
    skip_header_lines: int = 0
    keep_header: bool = False
    quotechar: str | None = None
    separator: str | None = None
    escapechar: str | bytes | None = None
    record_start: re.Pattern[Any] | None = None
    matching: re.Pattern[Any] | tuple[Any, ...] | None = None
    exclude: tuple[str, ...] | None = None
    modified_after: datetime | None = None
    modified_before: datetime | None = None
    file_metadata: bool = False
    members: str | None = None
    bookmark: Any = None
    follow: float | None = None
    follow_for: float | None = None
    settle: float = 300.0
    compression: Compression = "auto"
    split_compressed: bool | Literal["auto"] = "auto"
    allow_empty_match: bool = False
    max_line_bytes: int = 64 * MIB
    desired_bundle_size: int = 64 * MIB
    io_threads: int = 32
    max_retries: int = 5
    request_timeout: float = 30.0
    storage_options: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)
    index_dir: str | os.PathLike[str] | None = dataclasses.field(default=None, repr=False)

    dead_letters: bool = False
    policy: Policy = Policy()  # noqa: RUF009 - immutable

    @classmethod
    def from_user(cls, options: ReadOptions) -> "Options":
        known = list(ReadOptions.__annotations__)
        for name in options:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                hint = (
                    f"did you mean {near[0]!r}?" if near else f"the options are {', '.join(known)}"
                )
                raise TypeError(f"unknown option {name!r}; {hint}")
        given: dict[str, Any] = dict(options)
        if isinstance(format_ := given.get("format"), str | Mapping):
            format_ = given["format"] = format_from_config(format_)
        if isinstance(format_, Format):
            given = {"output": "rows", **format_.among(given)}
        if given.get("quotechar") == "":
            given["quotechar"] = None
        return cls(**given)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if not any(value == choice and type(value) is type(choice) for choice in choices):
                raise ValueError(f"{name} must be one of {choices}, not {value!r}")
        for name, types in _TYPES.items():
            check_type(name, getattr(self, name), types)
        for name, least in _LEAST.items():
            check_count(name, getattr(self, name), least)
        for name in ("quotechar", "escapechar", *["separator"] * (self.format is None)):
            check_character(name, getattr(self, name))
        for name in ("request_timeout", "follow", "follow_for"):
            if (seconds := getattr(self, name)) is not None and not seconds > 0:
                raise ValueError(f"{name} must be above 0, not {seconds!r}")
        if self.follow == math.inf:
            raise ValueError("follow is the seconds between two polls; it goes on for ever anyway")
        if not self.settle >= 0:
            raise ValueError(f"settle must be at least 0, not {self.settle!r}")
        self._normalize()
        self._check_format()
        self._check_combinations()

    def _normalize(self) -> None:
        """Leaves one form of each option that users may give in several."""
        text = bytes if self.encoding is None else str
        forms: dict[str, Callable[[str, Any], object]] = {
            "encoding": lambda _, name: encodings.canonical_name(name),
            "record_start": functools.partial(_expression, text),
            "matching": functools.partial(_expression_or_literals, text),
            "exclude": functools.partial(_one_or_many, str),
            **dict.fromkeys(("modified_after", "modified_before"), _moment),
        }
        for name, form in forms.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, form(name, value))

    def _check_format(self) -> None:
        if self.format is None:
            if self.output == "dicts":
                raise ValueError("output='dicts' needs format=, such as Csv(...)")
            return
        if not isinstance(self.format, Format):
            raise TypeError(f"format must be one such as Csv(...), not {self.format!r}")
        if self.output == "text" or self.encoding is None or self.keep_ends:
            raise ValueError("format does not go with output='text', encoding=None or keep_ends")
        if "line_number" in self.format.places.values() and not self.line_numbers:
            raise ValueError("from_source asks for line_number, so line_numbers must be on")
        self.format.check(self)

    def _check_combinations(self) -> None:
        if self.delimiter is not None:
            if not self.delimiter:
                raise ValueError("delimiter must not be empty; leave it out to cut at line ends")
            if self.quotechar is not None:
                raise ValueError(
                    "delimiter and quotechar both say where lines end; pass only one. For what "
                    f"comes between fields, pass separator={self.delimiter!r}"
                )
            if self.universal_newlines:
                raise ValueError(
                    "delimiter and universal_newlines both say where lines end; pass only one"
                )
        if self.encoding is None and self.errors != "strict":
            raise ValueError("errors has no effect with encoding=None; leave it out")
        if self.keep_header and self.output == "text":
            raise ValueError("keep_header needs metadata, which output='text' does not have")
        if self.record_start is not None and self.quotechar is not None:
            raise ValueError(
                "record_start and quotechar both join lines into records; pass only one"
            )
        after, before = self.modified_after, self.modified_before
        if after is not None and before is not None and after >= before:
            raise ValueError("modified_after must be earlier than modified_before")
        if not (
            isinstance(self.bookmark, str | os.PathLike | None) or hasattr(self.bookmark, "commit")
        ):
            raise TypeError(f"bookmark must be a Bookmark, not {type(self.bookmark).__name__}")
        if self.settle != Options.settle and not self.is_incremental:
            raise ValueError("settle= has no effect without bookmark= or follow=")
        if self.follow_for is not None and self.follow is None:
            raise ValueError("follow_for needs follow=, the seconds between two polls")
        self.dialect(encodings.with_byte_order(self.encoding)).framer  # noqa: B018 - it may refuse

    def overridden(self, overrides: Overrides) -> "Options":
        """Returns the options that hold for a source with some of its own."""
        if overrides and overrides not in self._variants:
            self._variants[overrides] = dataclasses.replace(self, **dict(overrides))
        return self._variants[overrides] if overrides else self

    @functools.cached_property
    def _variants(self) -> dict[Overrides, "Options"]:
        return {}

    def cutting_fingerprint(self) -> dict[str, str]:
        """The options that decide where records lie. A bookmark stores them."""
        values = {name: getattr(self, name) for name in _CUTTING}
        values["separator"] = self.quotechar and (self.separator or ",")
        if (pattern := self.record_start) is not None:  # Its `repr` is cut short.
            flags = pattern.flags & ~re.UNICODE
            values["record_start"] = (pattern.pattern, flags) if flags else pattern.pattern
        values["format"] = (self.format and self.format.cutting_settings) or None
        return {name: repr(value) for name, value in values.items()}

    @property
    def is_incremental(self) -> bool:
        return self.bookmark is not None or self.follow is not None

    @property
    def numbers_lines(self) -> bool:
        return self.line_numbers and self.output != "text"

    def can_start_anywhere(self, framer: Framer) -> bool:
        """Whether plain text can be read from any offset, knowing only the bytes just before it."""
        # A bookmark keeps line numbers whatever this run's output, as the next may want them.
        return not self.numbers_lines and self.bookmark is None and framer.is_local

    def dialect(self, encoding: str | None) -> Dialect:
        lines = Dialect(
            encoding=encoding,
            delimiter=self.delimiter,
            universal_newlines=self.universal_newlines,
            quotechar=self.quotechar,
            separator=self.separator or ",",
            escapechar=self.escapechar,
            record_start=self.record_start,
        )
        return lines if self.format is None else self.format.framed(lines)


_CUTTING = (
    *("encoding", "delimiter", "universal_newlines", "quotechar", "separator", "escapechar"),
    *("skip_header_lines", "record_start", "compression", "members"),
)
_CHOICES: dict[str, tuple[object, ...]] = {
    "output": get_args(Output),
    "errors": get_args(Errors),
    "compression": ("auto", None, *detect.CODECS),
    "split_compressed": ("auto", True, False),
}
_NONE = type(None)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("line_numbers", "universal_newlines", "keep_ends"), (bool,)),
    **dict.fromkeys(("keep_header", "allow_empty_match", "file_metadata"), (bool,)),
    **dict.fromkeys(("encoding", "quotechar", "separator", "members"), (str, _NONE)),
    **dict.fromkeys(("delimiter", "escapechar"), (str, bytes, _NONE)),
    **dict.fromkeys(("request_timeout", "settle"), (int, float)),
    **dict.fromkeys(("follow", "follow_for"), (int, float, _NONE)),
    "storage_options": (Mapping, _NONE),
    "index_dir": (str, os.PathLike, _NONE),
}
_LEAST = {
    **dict.fromkeys(("skip_header_lines", "max_retries"), 0),
    **dict.fromkeys(("max_line_bytes", "desired_bundle_size", "io_threads"), 1),
}


def _one_or_many(kind: type, name: str, given: Any) -> tuple[Any, ...]:
    values = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
    if kind is bytes:
        values = tuple(each.encode() if isinstance(each, str) else each for each in values)
    for each in values:
        check_type(name, each, (kind,))
    return values


def _expression(kind: type, name: str, given: Any) -> re.Pattern[Any]:
    check_type(name, given, (str, bytes, re.Pattern))
    if isinstance(given, re.Pattern):
        check_type(f"the pattern of {name}", given.pattern, (kind,))
        return given
    try:
        return re.compile(*_one_or_many(kind, name, given))
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{name} is not a regular expression: {error}") from None


def _expression_or_literals(kind: type, name: str, given: Any) -> object:
    if isinstance(given, re.Pattern):
        return _expression(kind, name, given)
    if not (literals := _one_or_many(kind, name, given)):
        raise ValueError(f"{name} is empty, so nothing would match; leave it out to read all")
    return literals


def _moment(name: str, given: Any) -> datetime:
    check_type(name, given, (datetime, str))
    example = "such as '2026-01-31T00:00:00Z'"
    try:
        moment: datetime = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise ValueError(f"{name} must be an ISO time, {example}, not {given!r}") from None
    if moment.utcoffset() is None:
        raise ValueError(f"{name} needs a time zone, {example}, as workers may be in another")
    return moment


def check_type(name: str, value: object, types: tuple[type, ...]) -> None:
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        wanted = " or ".join("None" if each is _NONE else each.__name__ for each in types)
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_count(name: str, value: int, least: int) -> None:
    check_type(name, value, (int,))
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")


def check_character(name: str, value: str | bytes | None) -> None:
    if value is not None and len(value) != 1:
        raise ValueError(f"{name} must be one character, not {value!r}")
