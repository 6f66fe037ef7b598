"""Turns what was read of a file into what is known of it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from beam_textstream.counters import Counters
from beam_textstream.errors import Fault
from beam_textstream.find.files import File
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.multiline import begins_with_match
from beam_textstream.incremental.changes import SAMPLE_BYTES, FileCheckpoint, digest
from beam_textstream.plan.ranges import FileRange
from beam_textstream.read.batch import Batch, Position


class FileProgress(NamedTuple):
    """How far one reader has got in one file, without a gap from where it began."""

    path: str  # `known.path` hides credentials, so two files may share it.
    known: FileCheckpoint
    tail: bytes = b""
    began: int = 0
    has_failed: bool = False

    @classmethod
    def of(cls, file: File, began: int = 0) -> "FileProgress | None":
        """Returns None unless only what is new is read of the file."""
        if file.tag is None:
            return None
        return cls(file.stat.path, file.tag.known, file.tag.tail, began)

    def after(self, batch: Batch) -> "FileProgress":
        known, content = self.known, batch.content
        if batch.file.tag is None:  # A member of an archive that is known as a whole.
            return self
        if isinstance(content, Fault):
            if batch.ends_file:
                return self._replace(has_failed=True)
            if not known.end and not content.offset:
                known = _with_head(known, (content.data or b"")[:SAMPLE_BYTES])
            return self._replace(known=known._replace(last_reported=batch.end.offset))
        # A last CR may be half of a CRLF, so it is left for the next run to see whole.
        left = _last_return(content)
        data, line = content.data[: len(content.data) - left], content.next_line
        end = content.offset + len(data)
        if not content.offset:
            known = _with_head(known, data[:SAMPLE_BYTES])
        before = self.tail if content.offset == known.end else b""
        tail = (before + data[-SAMPLE_BYTES:])[-SAMPLE_BYTES:]
        known = known._replace(
            end=end,
            line=line - bool(left) if line else known.line,
            tail_bytes=len(tail),
            tail=digest(tail),
            is_open=bool(left) or content.is_unended,
        )
        return self._replace(known=known, tail=tail)

    def finished(self, is_held: bool) -> "FileProgress":
        """Notes that the reader has come to its stop, or as near as a fault let it."""
        if self.has_failed:
            return self._replace(tail=b"")
        known = self.known._replace(status="held" if is_held else "read")
        return self._replace(known=known, tail=b"")


class ProgressLog:
    """Follows one reader through its ranges. It lets those of other files pass untouched."""

    def __init__(self, ranges: Sequence[FileRange], start: Position, counters: Counters) -> None:
        self._counters = counters
        self._files: dict[int, FileProgress] = {}
        for number, each in enumerate(ranges[start.number :], start.number):
            began = max(each.start, start.offset * (number == start.number))
            if progress := FileProgress.of(each.file, began):
                self._files[number] = progress

    def record(self, batches: list[Batch]) -> list[Batch]:
        """Notes batches as read, and returns what no earlier run has given of them."""
        if not self._files:
            return batches
        for batch in batches:
            if (number := batch.start.number) in self._files:
                self._files[number] = self._files[number].after(batch)
        return list(filter(None, (unseen(batch, self._counters) for batch in batches)))

    def finish(self, stop: int, held_back: Container[int]) -> list[FileProgress]:
        """Returns the progress in each range before number `stop`."""
        return [each.finished(n in held_back) for n, each in self._files.items() if n < stop]


def combined(finished: Iterable[FileProgress]) -> list[FileCheckpoint]:
    """Joins the work of all readers. Of each file, what follows a failure does not count."""
    known = []
    by_file = defaultdict(list)
    for each in finished:
        by_file[each.path].append(each)
    for readers in by_file.values():
        reached = []
        for each in sorted(readers, key=lambda each: each.began):
            reached.append(each.known)
            if each.has_failed:
                break
        statuses = {each.status for each in reached}
        known.append(
            max(reached, key=lambda each: each.end)._replace(
                status="pending" if each.has_failed else "held" if "held" in statuses else "read",
                last_reported=max(each.last_reported for each in reached),
            )
        )
    return known


def unseen(batch: Batch, counters: Counters) -> Batch | None:
    """Leaves out what belongs to a record that an earlier run has dealt with."""
    if batch.file.tag is None:
        return batch
    known, content = batch.file.tag.known, batch.content
    if isinstance(content, Fault):
        is_told = not batch.ends_file and batch.end.offset <= known.last_reported
        return None if is_told else batch
    if not known.end or content.offset != known.end:
        return batch
    if known.is_open and not content.bounds().stops[0]:  # Only the line end came late.
        has_more = content.records > 1
        return batch._replace(content=content.slice(1, content.records)) if has_more else None
    if known.is_open or (content.dialect.record_start and not begins_with_match(content)):
        counters.add("records_continued")
    return batch


def _last_return(block: Block) -> int:
    """The length of the CR that ends the last record, if one does and the file has more."""
    mark = block.dialect.encode("\r")
    if block.dialect.delimiter is not None or not block.data.endswith(mark):
        return 0
    return len(block.data) - int(block.bounds().stops[-1]) if block.end > len(mark) else 0


def _with_head(known: FileCheckpoint, head: bytes) -> FileCheckpoint:
    return known._replace(head_bytes=len(head), head=digest(head))
