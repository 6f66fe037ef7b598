"""Generated text, and the ways to compress it that Python has."""

import bz2
import gzip
import lzma
import random
import struct
import zlib

import cramjam
import lz4.block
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


def hadoop(compress_chunk, data, block_bytes=100_000, chunk_bytes=40_000):
    """Hadoop's block stream, in which one long write makes a block of several chunks."""

    def chunk(piece):
        stored = bytes(compress_chunk(piece))
        return struct.pack(">I", len(stored)) + stored

    def block(piece):
        return struct.pack(">I", len(piece)) + in_members(chunk, piece, chunk_bytes)

    return in_members(block, data, block_bytes) or bytes(4)


def hadoop_snappy(data, **sizes):
    return hadoop(cramjam.snappy.compress_raw, data, **sizes)


def hadoop_lz4(data, **sizes):
    return hadoop(lambda piece: lz4.block.compress(piece, store_size=False), data, **sizes)


def framed_snappy(data):
    return bytes(cramjam.snappy.compress(data))
