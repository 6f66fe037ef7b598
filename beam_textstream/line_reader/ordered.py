"""Reads a shard's work in the order of its units."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.files import File
from beam_textstream.line_reader import growth
from beam_textstream.line_reader.config import ReaderConfig
from beam_textstream.line_reader.cuts import Cuts
from beam_textstream.line_reader.feed import Emission, Failure
from beam_textstream.line_reader.steps import Step, steps
from beam_textstream.line_reader.units import Bytes, Files, Piece
from beam_textstream.line_reader.work import UnitRange, UnitRanges, Work, without_empty
from beam_textstream.output.form import Converted, in_order
from beam_textstream.plan.ranges import FileRange


class Ordered:
    def __init__(self, files: Sequence[File], config: ReaderConfig, context: Context) -> None:
        self.units = Bytes(files) if config.cuts_files else Files(files)
        self._config = config
        self._form = config.form
        self._context = context
        self.cuts = Cuts(files, config, context)

    def runs(self, work: Work) -> Generator[Emission[Work], None, None]:
        left = work.left
        while left:
            left = yield from self._first_unit_range(left)
            # Otherwise the place stays in the last file, so that a resume sees it grow.
            if self._config.cuts_files:
                yield Emission.to(Work(left))

    def _first_unit_range(self, left: UnitRanges) -> Generator[Emission[Work], None, UnitRanges]:
        """Reads the first range of units, or some of it, and returns what is then left."""
        (units, progress), context = left[0], self._context
        # With no dead letters, a line that is too long is told at once, and ends the reading.
        if progress is not None:
            context = context.with_options(dead_letters=True)
        entered: list[tuple[Piece, FileRange]] = []

        def ranges() -> Iterator[tuple[int, FileRange]]:
            for piece in self.units.pieces(units):
                is_resumed = progress is not None and progress.file == piece.file
                if range_ := self.cuts.range_of(piece, is_resumed):
                    entered.append((piece, range_))
                    yield piece.file, range_

        with closing(steps(ranges(), progress, context)) as reading:
            for step in reading:
                work_after = partial(
                    self._work_after, left, *entered[step.batch.start.number], step
                )
                for converted in in_order(step.batch, self._form, context):
                    block, elements, faults = converted
                    failure = Failure(faults[0], step.batch) if faults else None
                    length = block.records if block and context.options.output == "text" else None
                    yield Emission(partial(work_after, converted), elements, failure, length)
                yield Emission(partial(work_after, None))  # Past records that were left out.
                content = step.batch.content
                is_too_long = isinstance(content, Fault) and content.kind == "too_long"
                if is_too_long and not context.options.dead_letters:
                    return work_after(None, 0).left
        return left[1:]

    def _work_after(
        self,
        left: UnitRanges,
        piece: Piece,
        range_: FileRange,
        step: Step,
        converted: Converted | None,
        used: int,
    ) -> Work:
        units = left[0].units
        units = units[units.index(piece.unit) :]
        is_by_bytes = self._config.cuts_files
        if step.ends_range:
            length = max(range_.file.stat.size, 1) - piece.start if is_by_bytes else 1
            return Work(without_empty([UnitRange(units[length:]), *left[1:]]))
        index = step.records - 1 if converted is None else self._last_used(step, converted, used)
        progress = step.after(index)
        if is_by_bytes:  # The units that are used up must not count as work to share out.
            stored = self.cuts.stored_offset(range_, step.batch.layout, progress.offset)
            units = units[max(stored - piece.start, 0) :]
        else:
            progress = progress._replace(seen=growth.seen(range_.file, step, index))
        return Work((UnitRange(units, progress), *left[1:]))

    def _last_used(self, step: Step, converted: Converted, used: int) -> int:
        if converted.block is None:
            return step.index_of(converted.faults[0].offset)
        is_one_for_all = self._config.options.output == "arrow"
        return step.index_of(converted.block.offset_array()[-1 if is_one_for_all else used - 1])
