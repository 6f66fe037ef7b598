"""The splittable DoFn. It claims and emits blocks: every output of one is costly in Beam."""

from collections.abc import Generator, Iterator
from contextlib import closing
from time import monotonic
from typing import Any

import apache_beam as beam

from beam_textstream.compression.codec import STEP_BYTES
from beam_textstream.framing.cutter import Mark
from beam_textstream.reader.model import Batch, Position
from beam_textstream.reader.problems import Problem
from beam_textstream.reader.reading import Reader, Step
from beam_textstream.transforms.restriction import Stretch, StretchCoder, Task
from beam_textstream.transforms.tracker import Claim, StretchTracker
from beam_textstream.transforms.worker import StorageFn

# What is claimed cannot be rebalanced, so blocks are sized to keep the next steps this busy.
_BLOCK_SECONDS = 0.1
FIRST_BLOCK_BYTES = 4 * 1024
_SMALLEST_BLOCK_BYTES = 256
_TINY_FILE_BYTES = 16 * 1024


class _StretchProvider(beam.RestrictionProvider):
    def initial_restriction(self, element: Task) -> Stretch:
        return element.whole()

    def create_tracker(self, restriction: Stretch) -> StretchTracker:
        return StretchTracker(restriction)

    def restriction_size(self, element: Task, restriction: Stretch) -> int:
        return restriction.size

    def restriction_coder(self) -> StretchCoder:
        return StretchCoder()


class ReadBlocksFn(StorageFn):
    """Emits a `Batch` or a `Problem` for each claim.

    It takes no `WindowParam` and never defers: with either, runners lose or repeat output.
    """

    _steps: Generator[Step, None, None] | None = None

    def process(
        self,
        task: Task,
        tracker: Any = beam.DoFn.RestrictionParam(_StretchProvider()),  # noqa: B008
    ) -> Iterator[Any]:
        tracker.try_claim(task)
        stretch = tracker.current_restriction()
        reader = Reader(
            task.parts[stretch.start.part :],
            self._context,
            stretch.start,
            stretch.bookmark,
            stop=lambda: tracker.current_restriction().stop,
        )
        is_paced = self._options.output != "arrow"  # Arrow is for consumers of big batches.
        if is_paced:
            reader.block_bytes = FIRST_BLOCK_BYTES
        self._steps = reader.steps()
        try:
            with closing(self._steps) as steps:
                for step in steps:
                    item = _claim(tracker, step)
                    if item is None:
                        break
                    # Metrics cost as much as a tiny file does, so a run of those shares one update.
                    if step.stored >= _TINY_FILE_BYTES or step.part % 64 == 0:
                        self._report()
                    began = monotonic()
                    yield item
                    if is_paced and isinstance(item, Batch):
                        reader.block_bytes = _paced(item, monotonic() - began)
        finally:
            self._steps = None
        self._report()
        tracker.try_claim(Claim(None))

    def teardown(self) -> None:
        if self._steps is not None:
            self._steps.close()


class ReadWholeTasksFn(StorageFn):
    """The same output from an ordinary DoFn, for where a splittable one cannot be used."""

    def process(self, task: Task) -> Iterator[Any]:
        with closing(Reader(task.parts, self._context).steps()) as steps:
            for step in steps:
                self._report()
                yield step.item
        self._report()


def _claim(tracker: Any, step: Step) -> Batch | Problem | None:
    """Claims as much of a step as is still ours, and returns that."""
    while True:
        stop = tracker.current_restriction().stop
        if Position(step.part, step.start or 0) >= stop:
            return None
        item, end, bookmark = step.item, step.end, None
        if isinstance(item, Batch):
            if stop.part == step.part and stop.offset < item.block.end:
                item = item._replace(block=item.block.before(stop.offset))
            end, bookmark = item.block.end, Mark(item.block.end, item.block.next_line)
        reached = Position(step.part + 1) if end is None else Position(step.part, end)
        # It fails only if a split has moved the stop since the top of the loop.
        if tracker.try_claim(Claim(min(reached, stop), bookmark, item.layout, step.stored)):
            return item


def _paced(batch: Batch, seconds: float) -> int:
    size = len(batch.block.data)
    wanted = size * _BLOCK_SECONDS / max(seconds, 1e-6)
    return int(max(_SMALLEST_BLOCK_BYTES, min(wanted, STEP_BYTES)))
