"""zstd (RFC 8878) and lz4, entered at any frame. They share their skippable frames."""

from collections.abc import Iterator

import zstandard

from beam_textstream.compression.codec import STEP_BYTES, MemberCodec, Stored, skip_padding
from beam_textstream.errors import Fault, TextStreamError

SKIPPABLE_MAGICS = tuple(bytes([0x50 + n, 0x2A, 0x4D, 0x18]) for n in range(16))
MAX_ZSTD_WINDOW = 2 << 30

_LONGEST_FRAME_HEADER = 18
_RUN_LENGTH_BLOCK = 1


class _FrameCodec(MemberCodec):
    discards_cheaply = True

    def skip_filler(self, source: Stored) -> bool:
        while skip_padding(source):
            self.expect(source, self.magic, *SKIPPABLE_MAGICS)
            if source.peek(4) == self.magic:
                return True
            left = int.from_bytes(self.take(source, 8)[4:], "little")
            while left:
                left -= len(self.take(source, min(left, STEP_BYTES)))
        return False


class Zstd(_FrameCodec):
    name = "zstd"
    magic = b"\x28\xb5\x2f\xfd"

    def decode_member(self, source: Stored) -> Iterator[bytes]:
        # The library decodes all that it is given, so it gets one block (128 KiB) at a time.
        decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW).decompressobj()
        try:
            decompressor.decompress(self._take_header(source))
            is_last = False
            while not is_last:
                header = self.take(source, 3)
                fields = int.from_bytes(header, "little")
                is_last, kind, size = bool(fields & 1), fields >> 1 & 3, fields >> 3
                # A stored block that is cut short still holds lines. The next `take` raises.
                block = source.take(1 if kind == _RUN_LENGTH_BLOCK else size)
                if decoded := decompressor.decompress(header + block):
                    yield decoded
            if not decompressor.eof:
                decompressor.decompress(self.take(source, 4))
        except zstandard.ZstdError as error:
            if "too much memory" in str(error):
                raise Fault(
                    "corrupt",
                    f"a zstd frame needs a window over the limit of {MAX_ZSTD_WINDOW >> 30} GiB; "
                    "compress the file again with --long=31 or less",
                ) from None
            raise self.damaged(error) from None

    def _take_header(self, source: Stored) -> bytes:
        head = source.peek(_LONGEST_FRAME_HEADER)
        if len(head) <= len(self.magic):
            raise self.truncated()
        return self.take(source, zstandard.frame_header_size(head))


class Lz4(_FrameCodec):
    name = "lz4"
    magic = b"\x04\x22\x4d\x18"

    def decode_member(self, source: Stored) -> Iterator[bytes]:
        try:
            import lz4.frame
        except ImportError:
            raise TextStreamError(
                "reading lz4 needs the lz4 package: install beam-textstream[lz4]"
            ) from None
        return self.pump(lz4.frame.LZ4FrameDecompressor(), source, (RuntimeError,))
