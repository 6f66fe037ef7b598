"""The table of codecs, and which one a file's first bytes call for."""

from beam_textstream.compression.bzip2 import Bzip2
from beam_textstream.compression.codec import Codec
from beam_textstream.compression.deflate import Deflate
from beam_textstream.compression.frames import SKIPPABLE_MAGICS, Lz4, Zstd
from beam_textstream.compression.gzip import Gzip
from beam_textstream.compression.xz import Xz

CODECS: dict[str, Codec] = {c.name: c for c in (Gzip(), Bzip2(), Xz(), Zstd(), Lz4(), Deflate())}
HEAD_BYTES = 256

_SIGNATURES = {
    "gzip": (Gzip.magic,),
    # Text can start with "BZh9", so the first block's marker, or the end marker, counts too.
    "bz2": tuple(
        b"BZh%d%s" % (level, marker)
        for level in range(1, 10)
        for marker in (b"1AY&SY", b"\x17rE8P\x90")
    ),
    "xz": (b"\xfd7zXZ\x00",),
    "zstd": (Zstd.magic,),
    "lz4": (Lz4.magic,),
}
_ANY_SIGNATURE = tuple(each for signatures in _SIGNATURES.values() for each in signatures)
_SUFFIXES = {
    **dict.fromkeys((".gz", ".gzip", ".bgz"), "gzip"),
    **dict.fromkeys((".bz2",), "bz2"),
    **dict.fromkeys((".xz", ".lzma"), "xz"),
    **dict.fromkeys((".zst", ".zstd"), "zstd"),
    **dict.fromkeys((".lz4",), "lz4"),
    **dict.fromkeys((".deflate", ".zz", ".zlib"), "deflate"),
}
_TEXT_BYTES = bytes([*b"\t\n\r", *range(0x20, 0x100)])


def codec_for_suffix(name: str) -> str | None:
    return _SUFFIXES.get(name[name.rfind(".") :].lower())


def codec_for_signature(head: bytes) -> str | None:
    if not head.startswith(_ANY_SIGNATURE):
        return None
    return next(codec for codec, signatures in _SIGNATURES.items() if head.startswith(signatures))


def detect(head: bytes, name: str) -> str | None:
    """Names the codec of a file from its first `HEAD_BYTES`, or None if it is plain."""
    if codec := codec_for_signature(head):
        return codec
    hint = codec_for_suffix(name)
    if head.startswith(SKIPPABLE_MAGICS):
        after = head[8 + int.from_bytes(head[4:8], "little") :]
        return "lz4" if (codec_for_signature(after) or hint) == "lz4" else "zstd"
    if hint == "deflate":
        return hint if _has_zlib_header(head) and not _is_text(head) else None
    if hint == "xz" and head.startswith(b"\x5d\x00\x00"):
        return hint
    if 0 < len(head) < len(_SIGNATURES["bz2"][0]):
        # A file cut off inside its signature is truncated, unless it could as well be text.
        for codec, signatures in _SIGNATURES.items():
            is_cut = any(signature.startswith(head) for signature in signatures)
            if is_cut and (codec == hint or (len(head) > 1 and not _is_text(head))):
                return codec
    return None


def _has_zlib_header(head: bytes) -> bool:
    if len(head) < 2:
        return False
    return head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0


def _is_text(head: bytes) -> bool:
    # Only a character that the end of the sample cuts in two may be undecodable.
    text = head.decode("utf-8", "replace")
    undecodable = "\ufffd" in (text[:-1] if len(head) == HEAD_BYTES else text)
    return not undecodable and not head.translate(None, _TEXT_BYTES)
