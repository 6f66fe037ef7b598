"""Piece ► FileRange: plans a file only as far as a piece of it needs.

Invariant: which records a piece has depends on the file and the config, never on an index. The
stored bytes of a compressed file stand for its decoded bytes in proportion, so an index lends only
the file's length and a quick way in. Where one is missing, it is made.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.files import File
from beam_textstream.layout import Layout
from beam_textstream.layout.sniffing import layout_of
from beam_textstream.line_reader.config import ReaderConfig
from beam_textstream.line_reader.units import Piece
from beam_textstream.plan import index, planning
from beam_textstream.plan.ranges import AccessPoint, FileRange
from beam_textstream.plan.survey import Survey, plain_step
from beam_textstream.storage.store import once

# Other codecs may have few entries, and every chunk would be decoded from far back.
_CODECS_TO_SHUFFLE = ("gzip", "bz2")
# The access points of a compressed file take about a hundredth of its size.
_MOST_COMPRESSED_PLANS = 32
# A kept index serves chunks that are up to this many times closer than its points.
_MOST_CHUNKS_PER_POINT = 4


class _CutFile(NamedTuple):
    layout: Layout
    points: tuple[AccessPoint, ...]
    length: int | None  # In decoded bytes, if the file is cut.


class Cuts:
    """Keeps the plans that it makes. It may be used from several threads.

    Args:
        chunk_bytes: Set if files are read in chunks of this size, out of order.
    """

    def __init__(
        self,
        files: Sequence[File],
        config: ReaderConfig,
        context: Context,
        chunk_bytes: int | None = None,
    ) -> None:
        self._files = files
        self._config = config
        self._chunk_bytes = chunk_bytes
        self._context = context
        self._plans: dict[int, Callable[[], _CutFile | Fault]] = {}
        self._compressed: deque[int] = deque()

    def range_of(self, piece: Piece, is_resumed: bool) -> FileRange | None:
        """Returns None if no record belongs to the piece."""
        file = self._files[piece.file]
        whole = None if piece.start else FileRange(file)
        if file.fault is not None or not file.stat.seekable:
            return whole
        if whole and piece.stop is None:
            is_large = self._config.cuts_compressed and planning.is_large(
                file, self._config.options
            )
            return self._with_kept_points(file) if is_resumed or is_large else whole
        plan = self._plans.setdefault(piece.file, once(partial(self._plan_or_fault, piece.file)))()
        if isinstance(plan, Fault):
            # What is wrong with the bytes is so for every piece, and the first one tells of it.
            is_in_the_bytes = plan.kind not in ("missing", "denied", "changed")
            return whole if is_in_the_bytes else FileRange(file._replace(fault=plan))
        if plan.length is None:
            return whole and FileRange(file, plan.layout, points=plan.points)
        start = piece.start * plan.length // file.stat.size
        stop = piece.stop and piece.stop * plan.length // file.stat.size
        return None if start == stop else FileRange(file, plan.layout, start, stop, plan.points)

    def can_cut(self, number: int) -> bool:
        file = self._files[number]
        with suppress(Fault):  # The reader meets it, and says where.
            if file.fault is None and file.stat.seekable:
                return self._is_cut(layout_of(file, self._context))
        return file.stat.seekable

    def _is_cut(self, layout: Layout) -> bool:
        is_shuffled = self._chunk_bytes is not None
        has_entries = not is_shuffled or layout.codec in _CODECS_TO_SHUFFLE
        return layout.codec is None or (self._config.cuts_compressed and has_entries)

    def stored_offset(self, range_: FileRange, layout: Layout, offset: int) -> int:
        """Returns the last stored byte at which a piece could start and have a decoded offset."""
        stat = range_.file.stat
        if layout.codec is None:
            return offset if stat.seekable else 0
        if not (self._config.cuts_compressed and range_.points):
            return 0
        return ((offset + 1) * stat.size - 1) // range_.points[-1].entry_offset

    def _with_kept_points(self, file: File) -> FileRange:
        if self._context.options.index_dir is not None:
            with suppress(Fault):  # The reader meets it, and says where.
                layout = layout_of(file, self._context)
                return FileRange(file, layout, points=index.load(file, layout, self._context) or ())
        return FileRange(file)

    def _plan_or_fault(self, number: int) -> _CutFile | Fault:
        try:
            return self._plan(number)
        except Fault as fault:
            return fault

    def _plan(self, number: int) -> _CutFile:
        file = self._files[number]
        layout = layout_of(file, self._context)
        if layout.codec is None:
            return _CutFile(layout, self._plain_points(file, layout), file.stat.size)
        points = index.load(file, layout, self._context) or ()
        is_cut = self._is_cut(layout)
        if is_cut and not points:
            points = _survey(file, layout, self._context)
        if points:
            self._compressed.append(number)
            if len(self._compressed) > _MOST_COMPRESSED_PLANS:
                self._plans.pop(self._compressed.popleft(), None)
        return _CutFile(layout, points, points[-1].entry_offset if is_cut else None)

    def _plain_points(self, file: File, layout: Layout) -> tuple[AccessPoint, ...]:
        context, options = self._context, self._context.options
        if options.can_start_anywhere(layout.dialect.framer):
            return ()
        kept = index.load(file, layout, context)
        if self._chunk_bytes is None:
            # With nowhere to keep a survey, it costs less to count the lines on the way in.
            return kept or (() if options.index_dir is None else _survey(file, layout, context))
        chunks = file.stat.size // plain_step(file, layout, self._chunk_bytes)
        if kept and chunks <= _MOST_CHUNKS_PER_POINT * len(kept):
            return kept
        return _survey(file, layout, context.with_options(desired_bundle_size=self._chunk_bytes))


def _survey(file: File, layout: Layout, context: Context) -> tuple[AccessPoint, ...]:
    in_one_pass = Survey(file, layout, file.stat.size)
    plan = planning.complete(planning.Plan(file, layout, "it is cut", survey=in_one_pass), context)
    if plan.fault is not None:
        raise plan.fault
    return plan.points or ()
