"""Which bytes of which files are new, given what has been read."""

from typing import NamedTuple

SAMPLE_BYTES = 4096


class Known(NamedTuple):
    """How far one file has been read, and enough of its content to know it again."""

    path: str
    end: int = 0
    line: int = 1


class Continuation(NamedTuple):
    """How a file goes on from what was read of it."""

    known: Known
    is_growing: bool = False
