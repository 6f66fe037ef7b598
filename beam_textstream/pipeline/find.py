"""Finds files, and sorts them into packs of small ones and groups of large ones."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics.metric import Lineage
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.windowed_value import WindowedValue

from beam_textstream.find.files import File, find_each
from beam_textstream.find.sources import Source, SourceReader, check_metadata
from beam_textstream.output.failures import error_of
from beam_textstream.pipeline.restriction import Task
from beam_textstream.pipeline.worker import Setup, StageFn
from beam_textstream.plan.packs import Pack, Packer
from beam_textstream.plan.planning import is_large
from beam_textstream.plan.ranges import FileRange
from beam_textstream.redaction import redact
from beam_textstream.storage import urls

PACKS, LARGE = "packs", "large"

_SOURCES_AT_ONCE = 512


class MatchFn(StageFn):
    """Emits `Task`s under PACKS, `Pack`s of large files under LARGE, and their sizes untagged.

    Sources wait until there are enough to look up at once, and packs span the input elements of
    one bundle and window.
    """

    def __init__(self, setup: Setup, cuts: bool, given: list[Source] | None = None) -> None:
        """Unless it `cuts`, large files are packed too. What is `given` stands for an element."""
        super().__init__(setup)
        self._cuts = cuts
        self._given = given
        self._sources = SourceReader(setup.options)

    def start_bundle(self) -> None:
        self._waiting: list[tuple[Source, Any, Any]] = []
        self._packer = Packer(self._options.desired_bundle_size)

    def process(
        self,
        element: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Any:
        for source in self._sources.flatten(element if self._given is None else self._given):
            if self._given is None:
                check_metadata([source], self._options)
            self._waiting.append((source, timestamp, window))
            if len(self._waiting) >= _SOURCES_AT_ONCE:
                yield from self._match_waiting()

    def finish_bundle(self) -> Iterator[Any]:
        yield from self._match_waiting()
        for pack in self._packer.finish():
            yield from _outputs(pack)
        self._report()

    def _match_waiting(self) -> Iterator[Any]:
        waiting, self._waiting = self._waiting, []
        matches = find_each((source for source, _, _ in waiting), self._context)
        for files, (source, timestamp, window) in zip(matches, waiting, strict=True):
            report_lineage(source)
            yield from self._pack(files, timestamp, window)

    def _pack(self, files: Iterable[File], timestamp: Any, window: Any) -> Iterator[Any]:
        for file in files:
            if file.fault is not None and not self._options.dead_letters:
                raise error_of(file.fault, file)
            large = self._cuts and is_large(file, self._options)
            if pack := self._packer.add(file._replace(timestamp=timestamp), window, large):
                yield from _outputs(pack)


def _outputs(pack: Pack) -> Iterator[Any]:
    # The earliest, so that the watermark waits for every member.
    stamped = WindowedValue(None, min(file.timestamp for file in pack.files), (pack.window,))
    yield stamped.with_value(sum(file.unread_bytes for file in pack.files))
    if pack.is_large:
        yield TaggedOutput(LARGE, stamped.with_value(pack))
    else:
        yield TaggedOutput(PACKS, stamped.with_value(Task(list(map(FileRange, pack.files)))))


def report_lineage(source: Source) -> None:
    path = source.name()
    if source.data is not None or not path:
        return
    scheme = urls.scheme_of(path)
    if scheme in ("", "s3", "gs"):
        FileSystems.report_source_lineage(path if scheme else urls.local_path(path))
    else:
        _, host, name = urls.parse(redact(path))
        Lineage.sources().add(scheme, host, name, last_segment_sep="/")
