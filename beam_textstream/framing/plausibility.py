"""Refuses a file whose first bytes show that reading it as asked would give nonsense."""

import csv
import io
from itertools import islice

from beam_textstream.errors import Fault
from beam_textstream.framing import encodings
from beam_textstream.framing.dialect import Dialect

_CONTAINERS = (
    (0, (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"), "a zip archive"),
    (257, (b"ustar\x0000", b"ustar  \x00"), "a tar archive"),
    (0, (b"7z\xbc\xaf\x27\x1c",), "a 7z archive"),
    (0, (b"Rar!\x1a\x07",), "a RAR archive"),
    (0, (b"\x1f\x9d\x90",), "a `compress` (.Z) archive"),
    (0, (b"\x02\x21\x4c\x18",), "a legacy lz4 archive"),
    (0, (b"\xd0\xcf\x11\xe0\xa1\xb1",), "an Office archive, such as .xls"),
    (0, (b"PAR1\x15",), "a Parquet file"),
    (0, (b"Obj\x01",), "an Avro file"),
)
_SEPARATORS = ",;\t|"
_SAMPLE_RECORDS = 20


def check_not_container(head: bytes) -> None:
    for position, signatures, what in _CONTAINERS:
        if head.startswith(signatures, position):
            raise Fault("corrupt", f"this is {what}, not text; extract its text first")


def check_encoding(head: bytes, dialect: Dialect) -> None:
    """Checks a file that had no byte-order mark to go by."""
    encoding, delimiter = dialect.encoding, dialect.delimiter
    if encoding is None or (delimiter is not None and not any(dialect.encode(delimiter))):
        return
    if encodings.unit_width(encoding) == 1:
        marked = encodings.byte_order_mark(head)
        guess = marked[0] if marked and marked[0] != "utf-8" else None
        guess = guess or encodings.guess_wide_encoding(head)
    elif head.isascii() and 0 not in head and head.count(b"\n") > 1 and len(head) >= 64:
        guess = "utf-8"
    else:
        guess = encodings.guess_wide_encoding(head)
    if guess and guess != encoding:
        reason = f"this looks like {guess.upper()}, not {encoding.upper()}"
        raise Fault("corrupt", f"{reason}; try encoding={guess!r}")


def check_separator(body: bytes, dialect: Dialect, is_whole: bool) -> None:
    """A wrong separator hides the start of quoted fields, and so cuts records in two."""
    text = body.decode(dialect.encoding or "latin-1", "replace")
    if text.startswith("sep=") and text[5:6] in ("\r", "\n"):
        used = [text[4]] if text[4] != dialect.separator else []
    else:
        used = [
            other
            for other in _SEPARATORS
            if other != dialect.separator and _plainly_uses(other, text, dialect, is_whole)
        ]
    if used:
        raise Fault(
            "corrupt",
            f"the fields are separated by {used[0]!r}, not {dialect.separator!r}; "
            f"try separator={used[0]!r}",
        )


def _plainly_uses(other: str, text: str, dialect: Dialect, is_whole: bool) -> bool:
    if other not in text or other == dialect.quotechar:
        return False
    theirs = _field_counts(text, other, dialect, is_whole)
    if len(theirs) < 2 or len(set(theirs)) > 1 or theirs[0] == 1:
        return False
    quote = str(dialect.quotechar)
    if dialect.separator + quote in text:
        return False
    ours = _field_counts(text, dialect.separator, dialect, is_whole)
    return ours[:1] == [1] or (len(set(ours)) > 1 and other + quote in text)


def _field_counts(text: str, separator: str, dialect: Dialect, is_whole: bool) -> list[int]:
    rows = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, quotechar=dialect.quotechar
    )
    counts = [len(row) for row in islice(filter(None, rows), _SAMPLE_RECORDS)]
    return counts if is_whole else counts[:-1]
