"""Gathers a reader's steps into claims. A claim costs more than a tiny file, so those share one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from beam_textstream.framing.cutter import Mark
from beam_textstream.pipeline.tracker import Claim
from beam_textstream.plan.model import Batch, Position
from beam_textstream.read.problems import Problem
from beam_textstream.read.reader import Reader, Step

# Enough to make a claim's cost small. Many more would live long enough to wake the garbage
# collector, which then walks all of Beam.
_MOST_STEPS = 16


class Portion(NamedTuple):
    """What the reading step emits at one time: batches in order, or one problem."""

    items: Sequence[Batch | Problem]


def in_runs(steps: Iterable[Step], reader: Reader) -> Iterator[list[Step]]:
    """Yields batches in runs of about the reader's block size, and each problem alone."""
    run: list[Step] = []
    size = 0
    for step in steps:
        if isinstance(step.item, Batch):
            run.append(step)
            size += len(step.item.block.data)
            is_full = 2 * size >= reader.block_bytes or len(run) == _MOST_STEPS
            if is_full or reader.has_to_wait_for(step):
                yield run
                run, size = [], 0
        else:
            yield from filter(None, [run, [step]])
            run, size = [], 0
    if run:
        yield run


def claim(tracker: Any, run: Sequence[Step]) -> Portion | None:
    """Claims as much of a run as is still ours, and returns that."""
    while True:
        stop = tracker.current_restriction().stop
        ours = [step for step in run if (step.part, step.start or 0) < stop]
        if not ours:
            return None
        last = ours.pop()
        item, end, bookmark = last.item, last.end, None
        if isinstance(item, Batch):
            if stop.part == last.part and stop.offset < item.block.end:
                item = item._replace(block=item.block.before(stop.offset))
            end, bookmark = item.block.end, Mark(item.block.end, item.block.next_line)
        reached = Position(last.part + 1) if end is None else Position(last.part, end)
        # It fails only if a split has moved the stop since the top of the loop.
        if tracker.try_claim(Claim(min(reached, stop), bookmark, item.layout, last.stored)):
            return Portion([*(step.item for step in ours), item])
