"""The evidence that a file under one name is one that was known under another."""

import ctypes
import functools
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from beam_textstream.compression import detect
from beam_textstream.storage import urls
from beam_textstream.storage.store import Stat

# What logrotate, log4j and Python's `logging` add: a number or a date, perhaps with a number.
_ADDED = re.compile(r"[._-](?=(?:\d[\d._T:-]*|old|bak)$)")
_NUMBERED = re.compile(r"[._-]\d{1,3}(?:\.[A-Za-z]\w*)?$")
_STATX_BYTES, _STATX_INO_AND_BTIME, _AT_FDCWD = 256, 0x900, -100
_STATX = struct.Struct("=I28xQ40xqI")  # Its mask, inode and birth time.


def base_name(path: str) -> str:
    """A file's own name, without the suffix of a codec."""
    name = urls.name_in(path).rpartition("/")[2]
    return name.rpartition(".")[0] if detect.codec_for_suffix(name) else name


def live_names(name: str) -> Iterator[str]:
    """The names of the logs that rotation could have given this base name to."""
    stem, dot, extension = name.rpartition(".")
    yield from (name[: added.start()] for added in _ADDED.finditer(name))
    if not _ADDED.match(dot + extension):
        yield from (stem[: added.start()] + dot + extension for added in _ADDED.finditer(stem))


def is_numbered(name: str) -> bool:
    """Whether rotation would change the name again, as it does a number but not a date."""
    return _NUMBERED.search(name) is not None


def local_identity(stat: Stat) -> tuple[object, str | None]:
    """Returns what all the names of a file share now, and what stays the same for its life.

    A deleted file's inode goes to the next new one at once, so it counts only with a birth time.
    """
    if stat.sample is not None and not urls.scheme_of(stat.path):
        with suppress(OSError):
            status = os.stat(name := urls.local_path(stat.path))
            if status.st_ino:
                born = getattr(status, "st_birthtime", None) or _birth(name, status.st_ino)
                key = status.st_dev << 128 | status.st_ino
                return key, f"{status.st_ino:x}-{born}" if born else None
    return stat.path, None


def _birth(name: str, inode: int) -> int | None:
    """On Linux only `statx` tells it, which Python does not yet wrap."""
    buffer = ctypes.create_string_buffer(_STATX_BYTES)
    if not _statx() or _statx()(_AT_FDCWD, os.fsencode(name), 0, _STATX_INO_AND_BTIME, buffer):
        return None
    mask, found, seconds, nanoseconds = _STATX.unpack_from(buffer)
    is_told = mask & _STATX_INO_AND_BTIME == _STATX_INO_AND_BTIME and found == inode
    return seconds * 10**9 + nanoseconds if is_told and seconds else None


@functools.cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
