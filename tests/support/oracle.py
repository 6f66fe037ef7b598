"""A naive reader, made of the standard library alone."""

import csv
import io
import re


def naive_read(text, encoding="utf-8", mark=b"", **options):
    """Returns `(text, offset, line_number)` for each record of a decoded file."""
    found, offset, line = [], len(mark), 1
    for body, end, lines in _records(text, **options):
        found.append((body, end, offset, line))
        offset += len((body + end).encode(encoding))
        line += lines
    found = _joined(found[options.get("skip_header_lines", 0) :], options.get("record_start"))
    return [(body + end * options.get("keep_ends", False), *place) for body, end, *place in found]


def _joined(lines, record_start):
    records = []
    for body, end, *place in lines:
        if records and record_start is not None and not re.match(record_start, body):
            so_far, between, *place = records.pop()
            body = so_far + between + body
        records.append((body, end, *place))
    return records


def _records(text, delimiter=None, universal_newlines=False, quotechar=None, **options):
    escapechar = options.get("escapechar")
    if quotechar:
        return _csv_records(text, quotechar, options.get("separator", ","), escapechar)
    if delimiter:
        end = re.escape(delimiter)
    elif universal_newlines:
        end = "\r\n|\r|\n"
    else:
        end = "\r" if "\r" in text and "\n" not in text else "\r\n|\n"
    records, body, lines = [], "", 0
    pieces = re.split(f"({end})", text)
    for piece, end in zip(pieces[::2], pieces[1::2], strict=False):
        body, lines = body + piece, lines + 1
        if escapechar and (len(body) - len(body.rstrip(escapechar))) % 2:
            if delimiter or end != "\r\n":
                body += end
                continue
            body, end = body + "\r", "\n"
        records.append((body, end, 1 if delimiter else lines))
        body, lines = "", 0
    return records + ([(body + pieces[-1], "", 0)] if body + pieces[-1] else [])


def _csv_records(text, quotechar, separator, escapechar):
    lines = list(io.StringIO(text, newline=""))
    dialect = {"quotechar": quotechar, "delimiter": separator, "escapechar": escapechar}
    reader, used = csv.reader(lines, **dialect), 0
    for row in reader:
        raw = "".join(lines[used : reader.line_num])
        # The line end is as much of the last line's as can go without changing the row.
        ends = (e for e in ("\r\n", "\n", "\r") if raw.endswith(e))
        is_end = lambda e, raw=raw, row=row: _row(raw[: -len(e)] + "\n", dialect) == [row, ["?"]]  # noqa: E731
        end = next(filter(is_end, ends), "")
        yield raw[: len(raw) - len(end)], end, reader.line_num - used
        used = reader.line_num


def _row(raw, dialect):
    return list(csv.reader(io.StringIO(raw + "?", newline=""), **dialect))


def has_open_quote(text, quotechar, separator=",", escapechar=None, **_):
    dialect = {"quotechar": quotechar, "delimiter": separator, "escapechar": escapechar}
    return _row(text + "\n\n", dialect)[-1] != ["?"]


def malformed_header(text, encoding="utf-8", mark=b"", **options):
    """The place of the first skipped record of several lines that strict `csv` refuses."""
    if not options.get("quotechar"):
        return None
    dialect = {name: options.get(name) for name in ("quotechar", "escapechar")}
    records = naive_read(
        text, encoding, mark, **{**options, "skip_header_lines": 0, "keep_ends": True}
    )
    for record, *place in records[: options.get("skip_header_lines", 0)]:
        lines = [*io.StringIO(record, newline=""), "\n", "\n"]
        try:
            list(csv.reader(lines, delimiter=options.get("separator", ","), strict=True, **dialect))
        except csv.Error:
            if len(lines) > 3:
                return tuple(place)
    return None
