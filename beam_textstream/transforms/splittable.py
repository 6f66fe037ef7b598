"""The splittable DoFn. It claims and emits blocks: every output of one is costly in Beam."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from time import monotonic
from typing import Any

import apache_beam as beam

from beam_textstream.compression.codec import STEP_BYTES
from beam_textstream.reader.model import Batch, Part
from beam_textstream.reader.reading import Reader, Step
from beam_textstream.transforms.claiming import Claimed, claim, gather
from beam_textstream.transforms.restriction import Stretch, StretchCoder, Task
from beam_textstream.transforms.tracker import Claim, StretchTracker
from beam_textstream.transforms.worker import StorageFn

# What is claimed cannot be rebalanced, so blocks are sized to keep the next steps this busy.
_BLOCK_SECONDS = 0.1
FIRST_BLOCK_BYTES = 4 * 1024
_SMALLEST_BLOCK_BYTES = 256


class _StretchProvider(beam.RestrictionProvider):
    def initial_restriction(self, element: Task) -> Stretch:
        return element.whole()

    def create_tracker(self, restriction: Stretch) -> StretchTracker:
        return StretchTracker(restriction)

    def restriction_size(self, element: Task, restriction: Stretch) -> int:
        return restriction.size

    def restriction_coder(self) -> StretchCoder:
        return StretchCoder()


class _ReadingFn(StorageFn):
    def _report_files(self, parts: Iterable[Part]) -> None:
        """Takes only claimed parts: one that was just read ahead may yet go to another worker."""
        files = sum(not part.start and part.file.fault is None for part in parts)
        self._context.counters.add("files", files)
        self._report()


class ReadBlocksFn(_ReadingFn):
    """Emits one element for each claim.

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
        counted = stretch.start.parts_begun
        self._steps = reader.steps()
        try:
            with closing(self._steps) as steps:
                for run in gather(steps, reader):
                    claimed = claim(tracker, run)
                    if claimed is None:
                        break
                    begun = run[len(claimed.items) - 1].part + 1
                    self._report_files(task.parts[counted:begun])
                    counted = begun
                    began = monotonic()
                    yield claimed
                    if is_paced and isinstance(run[0].item, Batch):
                        reader.block_bytes = _paced(claimed, monotonic() - began)
        finally:
            self._steps = None
        tracker.try_claim(Claim(None))
        self._report_files(task.parts[counted : tracker.current_restriction().stop.parts_begun])

    def teardown(self) -> None:
        if self._steps is not None:
            self._steps.close()


class ReadWholeTasksFn(_ReadingFn):
    """The same output from an ordinary DoFn, for where a splittable one cannot be used."""

    def process(self, task: Task) -> Iterator[Any]:
        with closing(Reader(task.parts, self._context).steps()) as steps:
            for step in steps:
                self._report()
                yield Claimed([step.item])
        self._report_files(task.parts)


def _paced(claimed: Claimed, seconds: float) -> int:
    size = sum(len(item.block.data) for item in claimed.items if isinstance(item, Batch))
    wanted = size * _BLOCK_SECONDS / max(seconds, 1e-6)
    return int(max(_SMALLEST_BLOCK_BYTES, min(wanted, STEP_BYTES)))
