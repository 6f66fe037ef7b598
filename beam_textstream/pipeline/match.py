"""Matches sources, and sorts the files into packs of small ones and groups of large ones."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics.metric import Lineage
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.windowed_value import WindowedValue

from beam_textstream.find.files import match
from beam_textstream.find.sources import Source
from beam_textstream.pipeline.restriction import Task
from beam_textstream.pipeline.spread import keyed
from beam_textstream.pipeline.worker import Setup, StorageFn
from beam_textstream.plan.model import File, Part
from beam_textstream.plan.planning import is_large
from beam_textstream.read.problems import Problem
from beam_textstream.redaction import redact
from beam_textstream.storage.registry import scheme_of

PACKS, LARGE = "packs", "large"

_SOURCES_AT_ONCE = 512
_LARGE_FILES_AT_ONCE = 32
_MOST_PACKED_FILES = 4096
_MOST_OPEN_PACKS = 64


@dataclasses.dataclass(frozen=True, repr=False)
class LargeFiles:
    """Files that will each be planned. They travel together so as to be opened together."""

    files: tuple[File, ...]
    matched_bytes: int  # All that their bundle had matched by then.


@dataclasses.dataclass
class _Pack:
    files: list[File] = dataclasses.field(default_factory=list)
    work: int = 0


class MatchFn(StorageFn):
    """Emits keyed `Task`s under PACKS, `LargeFiles` under LARGE, and their sizes untagged.

    Sources wait until there are enough to look up at once, and packs span the input elements of
    one bundle and window.
    """

    def __init__(self, setup: Setup, cuts: bool, given: list[Source] | None = None) -> None:
        """Unless it `cuts`, large files are packed too. What is `given` stands for an element."""
        super().__init__(setup)
        self._cuts = cuts
        self._given = given

    def start_bundle(self) -> None:
        self._waiting: list[tuple[Source, Any, Any]] = []
        self._packs: dict[tuple[Any, bool], _Pack] = {}
        self._matched_bytes = 0

    def process(
        self,
        element: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Any:
        sources = element if self._given is None else self._given
        for source in self._context.sources.flatten(sources):
            self._waiting.append((source, timestamp, window))
            if len(self._waiting) >= _SOURCES_AT_ONCE:
                yield from self._match_waiting()

    def finish_bundle(self) -> Iterator[Any]:
        yield from self._match_waiting()
        for key in list(self._packs):
            yield from self._emit(key)

    def _match_waiting(self) -> Iterator[Any]:
        waiting, self._waiting = self._waiting, []
        matches = match((source for source, _, _ in waiting), self._context)
        for files, (source, timestamp, window) in zip(matches, waiting, strict=True):
            _report_lineage(source)
            for file in files:
                if file.fault is not None and not self._options.dead_letters:
                    raise Problem.of(file, file.fault).to_error()
                yield from self._add(File(file.stat, file.source, timestamp, file.fault), window)
        self._report()

    def _add(self, file: File, window: Any) -> Iterator[Any]:
        large = self._cuts and is_large(file, self._options)
        work = Part(file).size
        key = (window, large)
        if pack := self._packs.get(key):
            if large:
                is_full = len(pack.files) >= _LARGE_FILES_AT_ONCE
            else:
                is_full = len(pack.files) >= _MOST_PACKED_FILES
                is_full |= pack.work + work > self._options.desired_bundle_size
            if is_full:
                yield from self._emit(key)
        elif len(self._packs) >= _MOST_OPEN_PACKS:
            yield from self._emit(next(iter(self._packs)))
        if key not in self._packs:
            self._packs[key] = _Pack()
        pack = self._packs[key]
        pack.files.append(file)
        pack.work += work
        self._matched_bytes += file.stat.size

    def _emit(self, key: tuple[Any, bool]) -> Iterator[Any]:
        (window, large), files = key, self._packs.pop(key).files
        # The earliest, so that the watermark waits for every member.
        stamped = WindowedValue(None, min(file.timestamp for file in files), (window,))
        yield stamped.with_value(sum(file.stat.size for file in files))
        if large:
            group = LargeFiles(tuple(files), self._matched_bytes)
            yield TaggedOutput(LARGE, stamped.with_value(group))
        else:
            yield TaggedOutput(PACKS, stamped.with_value(keyed(Task(tuple(map(Part, files))))))


def _report_lineage(source: Source) -> None:
    path = source.name()
    if source.data is not None or not path:
        return
    scheme = scheme_of(path)
    if scheme in ("", "s3", "gs"):
        FileSystems.report_source_lineage(path if scheme else path.removeprefix("file://"))
    else:
        host, _, name = redact(path).partition("://")[2].partition("/")
        Lineage.sources().add(scheme, host, name, last_segment_sep="/")
