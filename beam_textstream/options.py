"""The options that every way of reading shares, checked in one place."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from beam_textstream.compression.detect import CODECS
from beam_textstream.framing import encodings
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.framer import Framer

MIB = 1024 * 1024

Output = Literal["keyed", "text", "rows", "arrow"]
Errors = Literal["strict", "replace", "ignore", "backslashreplace"]
Compression = Literal["auto", "gzip", "bz2", "xz", "zstd", "lz4", "deflate"] | None


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of the readers. `Options` has their defaults and meanings."""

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
    separator: str
    escapechar: str | bytes | None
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checked options. docs/reference.md gives the meaning of each public one.

    Attributes:
        dead_letters: Set by `with_exception_handling`.
        like_beam: Set by `beam_textstream.textio`: Beam's patterns, compression by suffix, and
            nothing inferred from a file's first bytes.
    """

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
    separator: str = ","
    escapechar: str | bytes | None = None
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
    like_beam: bool = False

    @classmethod
    def from_user(cls, options: ReadOptions) -> "Options":
        if unknown := sorted(set(options) - set(ReadOptions.__annotations__)):
            known = ", ".join(ReadOptions.__annotations__)
            raise TypeError(f"unknown option {unknown[0]!r}; the options are {known}")
        return cls(**options)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if not any(value == choice and type(value) is type(choice) for choice in choices):
                raise ValueError(f"{name} must be one of {choices}, not {value!r}")
        for name, types in _TYPES.items():
            check_type(name, getattr(self, name), types)
        for name, least in _LEAST.items():
            check_count(name, getattr(self, name), least)
        for name in ("quotechar", "separator", "escapechar"):
            check_character(name, getattr(self, name))
        if not self.request_timeout > 0:
            raise ValueError(f"request_timeout must be above 0, not {self.request_timeout!r}")
        if self.encoding is not None:
            object.__setattr__(self, "encoding", encodings.canonical_name(self.encoding))
        self._check_combinations()

    def _check_combinations(self) -> None:
        if self.delimiter is not None:
            if not self.delimiter:
                raise ValueError("delimiter must not be empty; leave it out to cut at line ends")
            if self.universal_newlines or self.quotechar is not None:
                other = "universal_newlines" if self.universal_newlines else "quotechar"
                raise ValueError(f"delimiter and {other} both say where lines end; pass only one")
        if self.encoding is None and self.errors != "strict":
            raise ValueError("errors has no effect with encoding=None; leave it out")
        if self.keep_header and self.output == "text":
            raise ValueError("keep_header needs metadata, which output='text' does not have")
        self._framer()  # It may refuse.

    def _framer(self) -> Framer:
        return self.dialect(encodings.with_byte_order(self.encoding)).framer

    @property
    def numbers_lines(self) -> bool:
        return self.line_numbers and self.output != "text"

    def can_start_anywhere(self, framer: Framer) -> bool:
        """Whether plain text can be read from any offset, knowing only the bytes just before it."""
        return not self.numbers_lines and framer.is_local

    @property
    def may_survey(self) -> bool:
        """Whether a file read with just these options could need a survey before it is cut."""
        cuts_compressed = self.compression is not None and self.split_compressed is not False
        return cuts_compressed or not self.can_start_anywhere(self._framer())

    @functools.cached_property
    def ordinary_dialect(self) -> Dialect | None:
        """The dialect of a plain file with nothing special about it, if that is all it takes."""
        needs_a_look = self.skip_header_lines or self.quotechar or self.compression in CODECS
        if needs_a_look or self.encoding not in (None, "utf-8"):
            return None
        return self.dialect(self.encoding)

    def dialect(self, encoding: str | None) -> Dialect:
        return Dialect(
            encoding=encoding,
            delimiter=self.delimiter,
            universal_newlines=self.universal_newlines,
            quotechar=self.quotechar,
            separator=self.separator,
            escapechar=self.escapechar,
        )


_CHOICES: dict[str, tuple[object, ...]] = {
    "output": ("keyed", "text", "rows", "arrow"),
    "errors": ("strict", "replace", "ignore", "backslashreplace"),
    "compression": ("auto", None, *CODECS),
    "split_compressed": ("auto", True, False),
}
_NONE = type(None)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("line_numbers", "universal_newlines", "keep_ends"), (bool,)),
    **dict.fromkeys(("keep_header", "allow_empty_match"), (bool,)),
    **dict.fromkeys(("encoding", "quotechar"), (str, _NONE)),
    **dict.fromkeys(("delimiter", "escapechar"), (str, bytes, _NONE)),
    "separator": (str,),
    "request_timeout": (int, float),
    "storage_options": (Mapping, _NONE),
    "index_dir": (str, os.PathLike, _NONE),
}
_LEAST = {
    **dict.fromkeys(("skip_header_lines", "max_retries"), 0),
    **dict.fromkeys(("max_line_bytes", "desired_bundle_size", "io_threads"), 1),
}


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
