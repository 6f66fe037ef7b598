"""Arguments are checked at construction."""

import dataclasses
import io

import apache_beam as beam
import pytest
from apache_beam.io.fileio import ReadableFile
from apache_beam.io.filesystem import FileMetadata

from beam_textstream import (
    LineReader,
    ReadAllFromTextStream,
    ReadFromTextStream,
    ReadOptions,
    TextFile,
)
from beam_textstream.find.sources import MAX_INLINE_BYTES
from beam_textstream.options import Options
from tests.support.driver import drive


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"encodng": "utf-8"}, TypeError, "unknown option 'encodng'; did you mean 'encoding'"),
        ({"dead_letters": True}, TypeError, "unknown option"),
        ({"output": "lines"}, ValueError, "output must be one of"),
        ({"errors": "surrogateescape"}, ValueError, "errors must be one of"),
        ({"compression": "zip"}, ValueError, "compression must be one of"),
        ({"split_compressed": 1}, ValueError, "split_compressed"),
        ({"line_numbers": "no"}, TypeError, "line_numbers must be bool"),
        ({"skip_header_lines": True}, TypeError, "must be int"),
        ({"skip_header_lines": -1}, ValueError, "at least 0"),
        ({"desired_bundle_size": 0}, ValueError, "at least 1"),
        ({"request_timeout": 0}, ValueError, "above 0"),
        ({"follow": float("inf")}, ValueError, "between two polls"),
        ({"follow_for": 1}, ValueError, "needs follow"),
        ({"settle": 1}, ValueError, "no effect"),
        ({"bookmark": 1}, TypeError, "must be a Bookmark"),
        ({"encoding": "klingon"}, ValueError, "not a codec"),
        *(
            ({"encoding": name}, ValueError, "cannot be cut")
            for name in ("utf-7", "iso2022_jp", "hz", "unicode_escape", "idna", "punycode", "hex")
        ),
        ({"encoding": "ascii", "delimiter": "é"}, ValueError, "cannot be written in ascii"),
        ({"encoding": "euc_jp", "delimiter": "、"}, ValueError, "three-byte"),
        ({"encoding": "mac_arabic", "quotechar": '"'}, ValueError, "two ways"),
        ({"encoding": None, "errors": "replace"}, ValueError, "no effect"),
        ({"delimiter": ""}, ValueError, "not be empty"),
        ({"delimiter": "|", "universal_newlines": True}, ValueError, "only one"),
        ({"delimiter": "|", "quotechar": '"'}, ValueError, r"only one.*separator='\|'"),
        ({"delimiter": "|", "escapechar": "|"}, ValueError, "must not end in"),
        ({"quotechar": "''"}, ValueError, "one character"),
        ({"quotechar": ","}, ValueError, "must differ"),
        ({"quotechar": "«"}, ValueError, "single code unit"),
        ({"keep_header": True}, ValueError, "needs skip_header_lines"),
        ({"keep_header": True, "skip_header_lines": 1, "output": "text"}, ValueError, "metadata"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        ReadFromTextStream("f", **options)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: ReadFromTextStream(3), TypeError, "not int"),
        (lambda: ReadFromTextStream(["f", None]), TypeError, "not NoneType"),
        (lambda: ReadFromTextStream({"a": "b"}), TypeError, "not dict"),
        (lambda: ReadFromTextStream([]), ValueError, "source is empty"),
        (lambda: ReadFromTextStream(""), ValueError, "not a path"),
        (lambda: ReadAllFromTextStream(io_threads=0), ValueError, "at least 1"),
        (lambda: TextFile(["a"]), TypeError, "one path"),
        (lambda: TextFile("a", key=1), TypeError, "key must be str"),
        (lambda: TextFile("a", metadata={1: 2}), TypeError, "name in metadata"),
        (lambda: TextFile("a", encoding="utf-7"), ValueError, "cannot be cut"),
        (lambda: LineReader(TextFile("a", encoding="gbk"), encoding=None), ValueError, "raw bytes"),
        (lambda: LineReader("a", shard=(2, 2)), ValueError, "shards"),
        (
            lambda: ReadFromTextStream(
                TextFile("a", metadata={"header": 1}), skip_header_lines=1, keep_header=True
            ),
            ValueError,
            "would overwrite",
        ),
        (
            lambda: ReadFromTextStream(io.BytesIO(bytes(MAX_INLINE_BYTES // 2 + 1)) for _ in "ab"),
            ValueError,
            "pass its path",
        ),
    ],
)
def test_bad_sources(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_the_typed_options_are_the_real_ones():
    fields = {field.name for field in dataclasses.fields(Options)}
    assert fields - set(ReadOptions.__annotations__) == {"dead_letters", "policy"}


def test_an_open_text_file_is_not_decoded_again():
    assert drive(io.StringIO("é€한\n"), encoding="cp1252", compression="gzip").texts == ["é€한"]


def test_a_blank_element_is_a_missing_file(put):
    result = drive([put("f", "a\n"), ""], dead_letters=True)
    assert (result.texts, [failure.kind for failure in result.failures]) == (["a"], ["missing"])


def test_what_read_matches_gives_is_a_name(put):
    assert drive(ReadableFile(FileMetadata(put("f", "a\n"), 0))).texts == ["a"]


def test_a_row_without_a_path_is_not_a_list_of_paths():
    with pytest.raises(TypeError, match="`path` field"):
        drive(beam.Row(file="a.txt"))
