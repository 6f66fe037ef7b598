"""Generated text, and the ways to compress it that Python has."""

import bz2
import gzip
import lzma
import random
import struct
import zlib

import lz4.frame
import zstandard

COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "lz4": lambda data: lz4.frame.compress(data, content_checksum=True),
    "deflate": zlib.compress,
}


def prose(lines, seed=0):
    chance = random.Random(seed)
    words = [
        "".join(chance.choices("abcdefghijklmnopé", k=chance.randint(2, 9))) for _ in range(900)
    ]
    return "".join(
        f"{n} {' '.join(chance.choices(words, k=chance.randint(0, 20)))}\n" for n in range(lines)
    )


def quoted_csv(records, seed=0):
    chance = random.Random(seed)
    fields = ["plain", '5" disk', '"two\nlines"', '"a ""b"", c"', '"\r\n,\n"', ""]
    return "".join(
        f"{chance.getrandbits(64):x},{','.join(chance.choices(fields, k=4))}\n"
        for _ in range(records)
    )


def in_members(compress, data, size):
    return b"".join(compress(data[start : start + size]) for start in range(0, len(data), size))


def bgzf(data):
    def member(chunk):
        body = zlib.compress(chunk, wbits=-15)
        header = b"\x1f\x8b\x08\x04" + bytes(6) + struct.pack("<H2sHH", 6, b"BC", 2, len(body) + 25)
        return header + body + struct.pack("<II", zlib.crc32(chunk), len(chunk))

    return in_members(member, data, 0xFF00) + member(b"")


def skippable_frame(payload):
    return b"\x5e\x2a\x4d\x18" + struct.pack("<I", len(payload)) + payload
