"""The splittable DoFn. It claims and emits blocks: every output of one is costly in Beam."""

from collections.abc import Generator
from contextlib import closing
from time import monotonic
from typing import Any

import apache_beam as beam

from beam_textstream.counters import Counters
from beam_textstream.pipeline.claiming import Portion, claim, in_runs
from beam_textstream.pipeline.restriction import Stretch, StretchCoder, Task
from beam_textstream.pipeline.spread import Keyed
from beam_textstream.pipeline.tracker import Claim, StretchTracker
from beam_textstream.pipeline.worker import StorageFn
from beam_textstream.plan.model import BLOCK_BYTES, Batch, Position
from beam_textstream.read.reader import Reader, Step

# What is claimed cannot be rebalanced, so blocks are sized to keep the next steps this busy.
_BLOCK_SECONDS = 0.1
FIRST_BLOCK_BYTES = 4 * 1024
_SMALLEST_BLOCK_BYTES = 256


class _StretchProvider(beam.RestrictionProvider):
    def initial_restriction(self, element: Keyed[Task]) -> Stretch:
        _, task = element
        return task.whole()

    def create_tracker(self, restriction: Stretch) -> StretchTracker:
        return StretchTracker(restriction)

    def restriction_size(self, element: Keyed[Task], restriction: Stretch) -> int:
        return restriction.size

    def restriction_coder(self) -> StretchCoder:
        return StretchCoder()


class _FileCount:
    """Counts only claimed files: one that was just read ahead may yet go to another worker."""

    def __init__(self, task: Task, start: Position, counters: Counters) -> None:
        self._parts, self._counted, self._counters = task.parts, start.parts_begun, counters

    def up_to(self, parts_begun: int) -> None:
        parts, self._counted = self._parts[self._counted : parts_begun], parts_begun
        if files := sum(not part.start and part.file.fault is None for part in parts):
            self._counters.add("files", files)


class ReadBlocksFn(StorageFn):
    """Emits one element for each claim.

    It takes no `WindowParam` and never defers: with either, runners lose or repeat output.
    """

    _steps: Generator[Step, None, None] | None = None

    def process(
        self,
        element: Any,
        tracker: Any = beam.DoFn.RestrictionParam(_StretchProvider()),  # noqa: B008
    ) -> Any:
        _, task = element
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
        files = _FileCount(task, stretch.start, self._context.counters)
        self._steps = reader.steps()
        try:
            with closing(self._steps) as steps:
                for run in in_runs(steps, reader):
                    portion = claim(tracker, run)
                    if portion is None:
                        break
                    files.up_to(run[len(portion.items) - 1].part + 1)
                    self._report()
                    began = monotonic()
                    yield portion
                    if is_paced and isinstance(run[0].item, Batch):
                        reader.block_bytes = _paced(portion, monotonic() - began)
        finally:
            self._steps = None
        tracker.try_claim(Claim(None))
        files.up_to(tracker.current_restriction().stop.parts_begun)
        self._report()

    def teardown(self) -> None:
        if self._steps is not None:
            self._steps.close()


class ReadWholeTasksFn(StorageFn):
    """The same output from an ordinary DoFn, for where a splittable one cannot be used."""

    def process(self, element: Any) -> Any:
        _, task = element
        files = _FileCount(task, Position(0), self._context.counters)
        with closing(Reader(task.parts, self._context).steps()) as steps:
            for step in steps:
                files.up_to(step.part + 1)
                self._report()
                yield Portion([step.item])
        files.up_to(len(task.parts))
        self._report()


def _paced(portion: Portion, seconds: float) -> int:
    size = sum(len(item.block.data) for item in portion.items if isinstance(item, Batch))
    wanted = size * _BLOCK_SECONDS / max(seconds, 1e-6)
    return int(max(_SMALLEST_BLOCK_BYTES, min(wanted, BLOCK_BYTES)))
