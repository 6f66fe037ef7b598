"""Gathers files into groups that are worth one trip through a shuffle."""

import dataclasses
from collections.abc import Hashable, Iterator

from beam_textstream.files import File
from beam_textstream.plan.ranges import OPENING_BYTES

_MOST_SMALL_FILES = 4096
_MOST_LARGE_FILES = 32
_MOST_OPEN_PACKS = 64


@dataclasses.dataclass(repr=False)
class Pack:
    """Small files that are read end to end, or large ones that are opened together and cut."""

    window: Hashable
    is_large: bool
    files: list[File] = dataclasses.field(default_factory=list)
    work: int = 0


class Packer:
    """Takes files one at a time, and gives each pack when it is full. Windows are never mixed."""

    def __init__(self, pack_bytes: int) -> None:
        self._pack_bytes = pack_bytes
        self._open: dict[tuple[Hashable, bool], Pack] = {}
        self.matched_bytes = 0

    def add(self, file: File, window: Hashable, is_large: bool) -> Pack | None:
        """Returns the pack that had to be closed to make room, if any."""
        key, size, closed = (window, is_large), file.unread_bytes, None
        pack = self._open.get(key)
        if pack is None or not self._has_room(pack, size):
            if pack is not None or len(self._open) >= _MOST_OPEN_PACKS:
                closed = self._open.pop(key if pack else next(iter(self._open)))
            pack = self._open[key] = Pack(window, is_large)
        pack.files.append(file)
        pack.work += size + OPENING_BYTES
        self.matched_bytes += size
        return closed

    def finish(self) -> Iterator[Pack]:
        return map(self._open.pop, list(self._open))

    def _has_room(self, pack: Pack, size: int) -> bool:
        if pack.is_large:
            return len(pack.files) < _MOST_LARGE_FILES
        fits = pack.work + size + OPENING_BYTES <= self._pack_bytes
        return fits and len(pack.files) < _MOST_SMALL_FILES
