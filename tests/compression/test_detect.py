"""A file's content decides its codec, and its name helps only where the format has no magic."""

import lzma
import random

import brotli
import pytest

from beam_textstream.compression.detect import HEAD_BYTES, detect
from tests.support.driver import drive
from tests.support.samples import (
    COMPRESSORS,
    framed_snappy,
    hadoop_lz4,
    hadoop_snappy,
    in_members,
    prose,
    skippable_frame,
)


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("x.txt", COMPRESSORS["gz"](b"HK\n")),
        ("x.bgz", COMPRESSORS["gz"](b"HK\n")),
        ("x.zst", COMPRESSORS["bz2"](b"HK\n")),
        ("x.snappy", COMPRESSORS["gz"](b"HK\n")),
        ("x", framed_snappy(b"HK\n")),
        ("x.SNAPPY", b"\0\0\0\3\0\0\0\5\3\x08HK\n"),
        ("x.lz4", b"\0\0\0\3\0\0\0\4\x30HK\n"),
        ("x.snappy", hadoop_snappy(b"") * 3 + hadoop_snappy(b"HK\n") + hadoop_snappy(b"")),
    ],
)
def test_content_decides_and_the_name_is_a_hint(put, name, stored):
    assert drive(put(name, stored)).texts == ["HK"]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "deflate", "lzma", "lz4", "snappy", "br"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("HK", "utf-8"),
        ("3", "utf-8"),
        ("BZh9 is how it starts", "utf-8"),
        ("HK \x1b[1mbold\x1b[0m", "utf-8"),
        ("HK" + "é" * HEAD_BYTES, "utf-8"),
        ("HK café", "cp1252"),
        ("HK café", "utf-16"),
    ],
    ids=lambda value: ascii(value[:8]),
)
def test_text_is_text_whatever_its_suffix(put, suffix, text, encoding):
    path = put(f"x.{suffix}", f"{text}\n".encode(encoding))
    assert drive(path, encoding=encoding).texts == [text]


@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        ("snappy", framed_snappy),
        ("hadoop-snappy", hadoop_snappy),
        ("hadoop-lz4", hadoop_lz4),
        ("brotli", brotli.compress),
    ],
)
def test_a_codec_can_be_named(put, codec, compress):
    assert drive(put("x", compress(b"a\n")), compression=codec).texts == ["a"]
    result = drive(put("x", b"plain text\n"), compression=codec, dead_letters=True)
    assert (result.texts, [failure.kind for failure in result.failures]) == ([], ["corrupt"])


def test_short_brotli_and_deflate_files_are_never_taken_for_text():
    chance, text = random.Random(0), prose(200).encode()
    for _ in range(2000):
        data = text[chance.randrange(999) :][: chance.randrange(400)] * chance.choice([1, 1, 30])
        stored = brotli.compress(data, quality=chance.randrange(6), lgwin=chance.randint(16, 24))
        assert detect(stored, "x.br") == "brotli", stored
        assert detect(COMPRESSORS["deflate"](data), "x.deflate") == "deflate", data


@pytest.mark.parametrize("suffix", ["lz4", "zst"])
@pytest.mark.parametrize(
    "sizes", [[3], [400], [0] * 5000, [HEAD_BYTES - 10], [300_000, 1]], ids=len
)
def test_any_skippable_frames_may_come_first(put, suffix, sizes):
    text = prose(300)
    stored = b"".join(skippable_frame(b"\n" * size) for size in sizes)
    path = put("x", stored + in_members(COMPRESSORS[suffix], text.encode(), 2000))
    assert drive(path).texts == drive(path, desired_bundle_size=3000).texts == text.splitlines()


@pytest.mark.parametrize(
    "settings", [{}, {"lc": 0, "pb": 0}, {"lc": 4}, {"lc": 0, "lp": 1, "pb": 0}, {"pb": 4}]
)
@pytest.mark.parametrize("dictionary", [1 << 16, 5 << 20, 100_001])
def test_lzma_with_any_settings(put, settings, dictionary):
    filters = [{"id": lzma.FILTER_LZMA1, "preset": 0, **settings}]
    stored = lzma.compress(b"a\nb\n", lzma.FORMAT_ALONE, filters=filters)
    stored = stored[:1] + dictionary.to_bytes(4, "little") + stored[5:]
    assert drive(put("x.lzma", stored + b"\n")).texts == ["a", "b"]
    for length in (6, 13, len(stored) - 1):
        failures = drive(put("x.lzma", stored[:length]), dead_letters=True).failures
        assert [failure.kind for failure in failures] == ["corrupt"], length
