"""Reads what is new on one thread, look after look."""

import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.find.bookmark import bookmark_of
from beam_textstream.find.files import File
from beam_textstream.find.news import Known
from beam_textstream.find.sources import Source
from beam_textstream.plan.looking import look
from beam_textstream.plan.ranges import FileRange
from beam_textstream.read.batch import Batch
from beam_textstream.read.progress import Progress, unseen
from beam_textstream.read.reader import Reader

# A file that cannot be read is tried, and told of, no more often than this.
RETRY_SECONDS = 60.0


class Follower:
    """Yields batches, and can say after any of them what has been read.

    Args:
        known: What has been read. By default that is what the bookmark says, or nothing.

    Attributes:
        base: The number of the bookmark's commit that `known` goes on from.
        failures: When each file that could not be read was last tried.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        context: Context,
        known: list[Known] | None = None,
        base: int = 0,
    ) -> None:
        self.base = base
        self.failures: dict[str, float] = {}
        self._sources = sources
        self._context = context
        self._bookmark = bookmark_of(context.options)
        if known is None and self._bookmark is not None:
            self.base, known = self._bookmark.load(context.options)
        self._kept = known or []
        self._progress: dict[int, Progress] = {}
        self._current: Batch | None = None

    def known(self, before: int = sys.maxsize) -> list[Known]:
        """Returns the state, counting the last batch given only as far as an offset."""
        progress, batch = dict(self._progress), self._current
        if batch is not None and batch.start.number in progress and batch.start.offset < before:
            number = batch.start.number
            progress[number] = progress[number].after(batch.before(before))
        return self._kept + [each.known for each in progress.values()]

    def batches(self) -> Generator[Batch, None, None]:
        """Looks once, or as `follow` and `follow_for` say, and then proposes to the bookmark."""
        options, bookmark = self._context.options, self._bookmark
        run = bookmark.begin(options) if bookmark else None
        deadline = time.monotonic() + (options.follow_for or float("inf"))
        while True:
            began = time.monotonic()
            yield from self.look()
            if options.follow is None or began >= deadline:
                break
            time.sleep(max(0.0, min(began + options.follow, deadline) - time.monotonic()))
        if bookmark and run:
            bookmark.propose(run._replace(base=self.base, files=self.known()))

    def look(self) -> Generator[Batch, None, None]:
        known, now = self.known(), time.monotonic()
        files, kept = look(self._sources, known, self._context)
        self.failures = {path: at for path, at in self.failures.items() if now - at < RETRY_SECONDS}
        resting = [file for file in files if file.stat.path in self.failures]
        files = [file for file in files if file.stat.path not in self.failures]
        self._kept, self._current = kept + [each.known for _, each in _begun(resting)], None
        self._progress = dict(_begun(files))

        reader, finished = Reader(map(FileRange, files), self._context), 0
        with closing(reader.batches()) as batches:
            for batch in batches:
                finished = self._finish(finished, batch.start.number, reader)
                self._current = batch
                if self._is_news(batch) and (new := unseen(batch, self._context.counters)):
                    yield new
                self._current = None
                if progress := self._progress.get(batch.start.number):
                    self._progress[batch.start.number] = progress.after(batch)
        self._finish(finished, len(files), reader)

    def _finish(self, first: int, stop: int, reader: Reader) -> int:
        for number in range(first, stop):
            if progress := self._progress.get(number):
                self._progress[number] = progress.finished(number in reader.held_back)
                self._context.counters.add("files")
        return stop

    def _is_news(self, batch: Batch) -> bool:
        """A follower expects files to come, go and be rotated: the next look sorts that out."""
        fault = batch.content
        if not (isinstance(fault, Fault) and batch.ends_file):
            return True
        if self._context.options.follow is not None and fault.kind in ("missing", "changed"):
            return False
        self.failures[batch.file.stat.path] = time.monotonic()
        return True


def _begun(files: Sequence[File]) -> Iterator[tuple[int, Progress]]:
    for number, file in enumerate(files):
        if file.continuation is not None:
            yield number, Progress.of(file.continuation)
