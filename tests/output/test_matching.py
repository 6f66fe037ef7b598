"""`matching` gives what a Filter after the read would, failures included."""

import gzip
import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_textstream import Csv, JsonLines, LineReader, ReadFromTextStream, UnreadableError
from tests.framing.strategies import UNQUOTED, cuts, files, logs, positions_in, read
from tests.support.driver import at_every_cut, drive
from tests.support.oracle import naive_read

PATTERNS = st.sampled_from(["^a", "a$", r"a\s", r"\Aa*\Z", "[^a|]"]).map(re.compile)


def passes(matching, text):
    if isinstance(matching, re.Pattern):
        return matching.search(text)
    return any(literal in text for literal in matching)


@settings(max_examples=300)
@given(
    files(UNQUOTED) | logs(), cuts, st.sampled_from(["keyed", "text", "rows", "arrow"]), st.data()
)
def test_any_file_at_any_cut_in_any_output(file, cut, output, data):
    text, encoding, mark, options = file
    parts = st.builds(lambda at, n: text[at : at + n], st.integers(0, len(text)), st.integers(1, 3))
    matching = data.draw(PATTERNS | st.lists(parts, min_size=1, max_size=2))
    how = {"encoding": encoding, "output": output, "matching": matching}
    result = read(mark + text.encode(encoding), cut, **how, **options)
    records = naive_read(text, encoding, mark, **options)
    expected = [e[: 1 if output == "text" else 3] for e in records if passes(matching, e[0])]
    assert positions_in(result, output) == expected
    assert result.counts["records_unmatched"] == len(records) - len(expected)
    assert result.counts["records_skipped"] == 0


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([b"a", b"b", b"\n", b"-\n" * 9, b"\r", b"\xc3", b"\xa9", b"\xff"])),
    st.sampled_from([["ab"], ["é", "b"], ["\ufffd"], ["xff"], ["a\n"], ["\n-"], re.compile("a$")]),
    st.sampled_from(["strict", "strict", "replace", "ignore", "backslashreplace"]),
    st.sampled_from([{}, {"keep_ends": True}, {"record_start": "[-a]"}, {"max_line_bytes": 3}]),
    cuts,
)
def test_bad_bytes_are_treated_as_with_no_matching(tokens, matching, errors, options, cut):
    data, cut = b"start\n" + b"".join(tokens), {**cut, "block": 1000}
    whole = read(data, cut, errors=errors, dead_letters=True, **options)
    result = read(data, cut, errors=errors, dead_letters=True, matching=matching, **options)
    assert result.positions == [each for each in whole.positions if passes(matching, each[0])]
    assert [(f.kind, f.offset, f.line_number, f.data) for f in result.failures] == [
        (f.kind, f.offset, f.line_number, f.data) for f in whole.failures
    ]


@pytest.mark.parametrize(
    ("data", "options", "texts"),
    [
        (b"a\nb\n", {"matching": "\n"}, []),
        (b"a\nb", {"matching": "\n", "keep_ends": True}, ["a\n"]),
        (b"a\r\nb\rc\r\n", {"matching": "\r"}, ["b\rc"]),
        (b"a\n\n", {"matching": ""}, ["a", ""]),
        (b"a.c\nabc\n", {"matching": "a.c"}, ["a.c"]),
        (b"a\n", {"matching": "\ud800"}, []),
        (b"\xff1\n2\n", {"matching": b"\xff", "encoding": None}, [b"\xff1"]),
        (
            b"1\n\xffx\n2\n",
            {"matching": "x", "encoding": None, "record_start": r"\d"},
            [b"1\n\xffx"],
        ),
        (b'1,"a\nb"\n2,c\n', {"matching": "a\nb", "quotechar": '"'}, ['1,"a\nb"']),
        ("表\n\\\n".encode("shift_jis"), {"matching": "\\", "encoding": "shift_jis"}, ["\\"]),
        ("\ufeff\u4100\u0100\nA\n".encode("utf-16-le"), {"matching": "A"}, ["A"]),
        (b"\xed\x40\n\xfa\x5c\nx\n", {"matching": "纊", "encoding": "cp932"}, ["纊", "纊"]),
    ],
)
def test_a_match_is_in_the_text_not_in_the_bytes(put, data, options, texts):
    assert drive(put("f", data), **options).texts == texts


def test_rare_matches_keep_their_places_in_a_compressed_file(put):
    text = "".join(f"{n} {'ERROR é' if n % 50 == 7 else 'fine'}\n" for n in range(200))
    result = at_every_cut(put("f.gz", gzip.compress(text.encode())), 600, matching="ERROR")
    assert result.positions == [each for each in naive_read(text) if "ERROR" in each[0]]
    assert (result.counts["lines"], result.counts["records_unmatched"]) == (4, 196)


@pytest.mark.parametrize("output", ["dicts", "rows", "arrow"])
@pytest.mark.parametrize(
    ("text", "kind", "options"),
    [
        ('id,note\n1,yes\n2,no\n3,"oh\nyes"\n', Csv, {}),
        (
            '\n{"id": 1, "note": "yes"}\n{"id": 2,\n "note": "no"}\n'
            '{"id": 3,\n "note": "oh\\nyes"}',
            JsonLines,
            {"record_start": "{"},
        ),
    ],
    ids=["csv", "json"],
)
def test_typed_records_are_matched_by_their_text(put, text, kind, options, output):
    schema = pa.schema([("id", pa.int64()), ("note", pa.string()), ("line", pa.int64())])
    format_ = kind(schema, from_source={"line": "line_number"})
    found = drive(put("f", text), format=format_, output=output, matching="yes", **options).elements
    if output == "arrow":
        found = [row for batch in found for row in batch.to_pylist()]
    rows = [tuple(row if output == "rows" else row.values()) for row in found]
    assert rows == [(1, "yes", 2), (3, "oh\nyes", 4 if kind is Csv else 5)]


def test_a_bad_line_that_does_not_match_still_fails_the_job(put):
    with pytest.raises(UnreadableError, match="line 2, offset 2: byte 0xFF"):
        drive(put("f", b"a\n\xff\n"), matching="z")


def test_a_delimiter_that_cuts_a_character_in_two_gives_its_failures(put):
    options = {"delimiter": b"\xa9", "matching": "z", "dead_letters": True}
    assert [f.data for f in drive(put("f", "aébé"), **options).failures] == [b"a\xc3", b"b\xc3"]


def test_line_reader_resumes_after_every_match(put):
    path = put("f", "x1\n-\n-\nx2\nx3\n-\nx4\n-")
    for count in range(5):
        with LineReader(path, matching="x") as one, LineReader(path, matching="x") as two:
            lines = [next(one) for _ in range(count)]
            two.load_state_dict(one.state_dict())
            assert [line.line_number for line in [*lines, *two]] == [1, 4, 5, 7]


@pytest.mark.parametrize(
    "options", [{"record_start": "("}, {"matching": []}, {"matching": re.compile(b"a")}]
)
def test_a_bad_pattern_is_refused_at_construction(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ReadFromTextStream("f", **options)
