"""Whatever the options, the content and the cuts, the result is the naive reader's."""

import codecs
import tempfile
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from beam_textstream import LineReader
from beam_textstream.framing import blocks
from beam_textstream.framing.cutter import Cutter, Mark
from beam_textstream.framing.delimited import ByteFramer
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.framer import Framer
from tests.framing.strategies import FRAMINGS, cuts, files, positions_in, read, read_compressed
from tests.support.driver import drive
from tests.support.oracle import has_open_quote, malformed_header, naive_read
from tests.support.samples import COMPRESSORS


def expected_of(file):
    text, encoding, mark, options = file
    expected = naive_read(text, encoding, mark, **options)
    is_open = "quotechar" in options and has_open_quote(text, **options)
    assume(expected or not is_open)
    assume(not malformed_header(text, encoding, mark, **options))
    return mark + text.encode(encoding), expected, is_open


@settings(max_examples=700)
@given(files(), cuts, st.sampled_from([1, 3, 1000]), st.booleans())
def test_any_plain_file_at_any_cut(file, cut, short_reads, line_numbers):
    data, expected, is_open = expected_of(file)
    if not line_numbers:
        expected = [(text, offset, None) for text, offset, _ in expected]
    options = {"encoding": file[1], "line_numbers": line_numbers, **file[3]}
    result = read(data, cut, short_reads, dead_letters=True, **options)
    assert result.positions == expected[: -1 if is_open else None]
    assert [(f.kind, f.offset, f.line_number) for f in result.failures] == [
        ("corrupt", *expected[-1][1:]) for _ in range(is_open)
    ]


@settings(max_examples=400)
@given(files(st.just({"quotechar": '"', "separator": ","})), cuts)
def test_csv_records_end_where_the_csv_module_ends_them(file, cut):
    data, expected, is_open = expected_of(file)
    result = read(data, cut, dead_letters=True, encoding=file[1], **file[3])
    assert result.positions == expected[: -1 if is_open else None]


@given(
    st.lists(st.sampled_from(['"', '"\n', '\n"', "\r", "a", ",", "\\"]), max_size=10).map("".join),
    st.sampled_from(["utf-8", "utf-16-le"]),
    st.sampled_from([None, "\\"]),
    st.integers(1, 3),
    cuts,
)
def test_a_header_is_skipped_unless_a_malformed_quote_joins_its_lines(
    title, encoding, escapechar, skipped, cut
):
    text, mark = title + '\n1,"a"\n2\n3\n4\n', "\ufeff".encode(encoding)
    options = {"quotechar": '"', "escapechar": escapechar, "skip_header_lines": skipped}
    assume(not has_open_quote(text, **options))
    result = read(mark + text.encode(encoding), cut, dead_letters=True, **options)
    place = malformed_header(text, encoding, mark, **options)
    assert result.positions == ([] if place else naive_read(text, encoding, mark, **options))
    failures = [(f.kind, f.offset, f.line_number) for f in result.failures]
    assert failures == ([("corrupt", *place)] if place else [])


@settings(max_examples=300)
@given(files(), cuts, st.sampled_from(list(COMPRESSORS)), st.integers(1, 30), st.booleans())
def test_any_compressed_file_at_any_cut(file, cut, suffix, member_bytes, is_split):
    data, expected, is_open = expected_of(file)
    options = {"encoding": file[1], "split_compressed": is_split, **file[3]}
    result = read_compressed(data, cut, suffix, member_bytes, dead_letters=True, **options)
    assert result.positions == expected[: -1 if is_open else None]
    assert len(result.failures) == is_open


@given(files(), cuts, st.integers(1, 8))
def test_a_long_line_costs_only_itself(file, cut, limit):
    text, encoding, mark, options = file
    options = {**options, "keep_ends": False, "skip_header_lines": 0}
    data, expected, is_open = expected_of((text, encoding, mark, options))
    assume(not is_open)
    result = read(data, cut, dead_letters=True, encoding=encoding, max_line_bytes=limit, **options)
    assert result.positions == [e for e in expected if len(e[0].encode(encoding)) <= limit]
    assert [(f.kind, f.data, f.offset, f.line_number) for f in result.failures] == [
        ("too_long", text.encode(encoding)[:limit], offset, line)
        for text, offset, line in expected
        if len(text.encode(encoding)) > limit
    ]


bad_bytes = st.lists(st.sampled_from([b"a", b"\n", b"\n", b"\xc3", b"\xa9", b"\xe9"])).map(b"".join)


@given(bad_bytes, cuts, st.sampled_from(["replace", "ignore", "backslashreplace"]))
def test_error_policies_apply_line_by_line(data, cut, errors):
    expected = [line.decode("utf-8", errors) for line in data.splitlines()]
    assert read(data, cut, errors=errors).texts == expected


@given(bad_bytes, cuts)
def test_a_bad_line_costs_only_itself(data, cut):
    result = read(data, cut, dead_letters=True)
    found = {line: text.encode() for text, _, line in result.positions}
    assert all("\ufffd" in f.data.decode(errors="replace") for f in result.failures)
    assert len(found) + len(result.failures) == len(data.splitlines())
    found.update({failure.line_number: failure.data for failure in result.failures})
    assert found == dict(enumerate(data.splitlines(), 1))


@given(st.binary(max_size=40), cuts)
def test_raw_bytes_keep_the_mark(data, cut):
    data = codecs.BOM_UTF8 + data
    result = read(data, cut, encoding=None, delimiter=b"\0", keep_ends=True)
    assert b"".join(result.texts) == data


@given(files(), cuts)
def test_arrow_has_the_same_rows(file, cut):
    data, expected, is_open = expected_of(file)
    assume(not is_open)
    result = read(data, cut, encoding=file[1], output="arrow", **file[3])
    assert positions_in(result, "arrow") == expected


@given(files(), st.sampled_from([bytes, COMPRESSORS["gz"]]))
def test_line_reader_resumes_after_every_line(file, compress):
    data, expected, is_open = expected_of(file)
    assume(not is_open)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f").write_bytes(compress(data))
        found, state = [], None
        while True:
            with LineReader(folder, encoding=file[1], **file[3]) as reader:
                if state:
                    reader.load_state_dict(state)
                if (line := next(reader, None)) is None:
                    break
                found.append((line.text, line.offset, line.line_number))
                state = reader.state_dict()
    assert found == expected


@given(st.lists(st.text("ab\n", max_size=12), min_size=1, max_size=8), cuts, st.randoms())
def test_a_pack_of_mixed_files_at_any_cut(texts, cut, chance):
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            compress = chance.choice([bytes, COMPRESSORS["gz"]])
            Path(folder, str(number)).write_bytes(compress(text.encode()))
        result = drive(folder, **{**cut, "desired_bundle_size": 10**6})
    assert len(result.tasks) == 1
    assert result.positions == [line for text in texts for line in naive_read(text)]


@settings(max_examples=300)
@given(
    st.lists(st.text('ab\n\n\r|"\\#', max_size=12), min_size=2, max_size=20),
    FRAMINGS,
    st.sampled_from([None, "\\"]),
    st.sampled_from([40, 150, 1000]),
    st.integers(0, 2**16),
)
def test_tiny_files_that_share_claims_read_as_they_do_byte_by_byte(
    tails, framing, escapechar, block, seed
):
    options = {**framing, "escapechar": escapechar, "dead_letters": True}
    options["max_line_bytes"] = 12 if seed % 4 == 0 else 100
    with tempfile.TemporaryDirectory() as folder:
        for number, tail in enumerate(tails):
            data = f"file {number:04}\n{tail}{framing.get('delimiter', chr(10)) * (number % 3)}"
            Path(folder, f"{number:02}").write_bytes(data.encode().replace(b"#", b"\xff"))
        slow = drive(folder, block=1, **options)
        fast = drive(folder, block=block, seed=seed, **options)
    assert (fast.elements, fast.failures) == (slow.elements, slow.failures)
    assert fast.counts["files"] == len(tails)


@given(st.text("aé\n", max_size=30), st.sampled_from(["utf-8", "cp037", None]), st.integers(1, 9))
def test_a_block_split_in_pieces_gives_the_same_lines_each_time(text, encoding, piece):
    data = (text + "\n").encode(encoding or "utf-8")
    expected = text.split("\n") if encoding else text.encode().split(b"\n")
    block = blocks.Block(Dialect(encoding), data, 0, 1, len(expected), len(expected))
    with mock.patch.object(blocks, "PIECE_BYTES", piece):
        texts = block.texts()
        assert list(texts) == list(texts) == expected


def test_a_bad_byte_in_the_last_piece_is_raised_before_any_line_is_given():
    data = b"good\n" * blocks.PIECE_BYTES + b"\xff\n"
    count = data.count(b"\n")
    with pytest.raises(UnicodeDecodeError):
        blocks.Block(Dialect("utf-8"), data, 0, 1, count, count).texts()


@given(st.text("a\r\n", max_size=40), st.sampled_from([1, 9000]))
def test_the_quick_search_for_line_ends_agrees_with_the_general_one(text, repeats):
    data, framer = (text + "\n").encode() * repeats, Dialect("utf-8").framer
    assert type(framer) is ByteFramer
    for quick, general in zip(framer.bounds(data), Framer.bounds(framer, data), strict=True):
        assert quick.tolist() == general.tolist()


@given(st.lists(st.sampled_from([0, 1, 900, 2047, 9000]), min_size=1, max_size=12), st.booleans())
def test_long_lines_among_short_ones_are_found_and_decoded_like_them(lengths, keep_ends):
    texts = ["é" * (number % 2) + "x" * length for number, length in enumerate(lengths)]
    lines = [text + ("\n" if number % 3 else "\r\n") for number, text in enumerate(texts)]
    cutter = Cutter(Dialect("utf-8"), Mark(0, 1), 0, 10**6)
    (block,) = cutter.feed("".join(lines).encode())
    assert list(block.texts(keep_ends)) == (lines if keep_ends else texts)
    assert block.lines == len(lines)
    sizes = [len(line.encode()) for line in lines]
    assert list(block.offsets()) == np.cumsum([0, *sizes[:-1]]).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_bounds_kept_from_cutting_are_those_of_a_second_scan(encoding):
    data = 'a,"b\n""\r\nc"\r\nd\\\r\ne\r"f\n"\ng\n'.encode(encoding)
    dialect = Dialect(encoding, quotechar='"', escapechar="\\")
    for first, second in combinations(range(len(data)), 2):
        cutter, records = Cutter(dialect, Mark(0, 1), 0, len(data)), 0
        for chunk in (data[:first], data[first:second], data[second:]):
            for block in cutter.feed(chunk):
                records += block.records
                rescanned = dialect.framer.bounds(block.data)
                assert list(map(list, block.known_bounds)) == list(map(list, rescanned))
        assert records == 5
