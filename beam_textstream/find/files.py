"""Finds the files that sources name, and fixes the version of each."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from beam_textstream.context import Context
from beam_textstream.cursor import Cursor
from beam_textstream.errors import Fault
from beam_textstream.find import archives, listing, selection
from beam_textstream.find.sources import Source, is_path
from beam_textstream.framing.cutter import Mark
from beam_textstream.options import Options
from beam_textstream.redaction import redact_signature
from beam_textstream.storage.pool import map_ahead
from beam_textstream.storage.store import Stat


class File(NamedTuple):
    """One version of a file, as one source matched it."""

    stat: Stat
    source: Source
    timestamp: Any = None  # That of the element which named it.
    fault: Fault | None = None  # Why it is already known to be unreadable.
    start: Mark | None = None  # Where to start reading, if not at the first record.
    is_growing: bool = False  # Whether its writer may yet finish a last record that has no end.
    tag: Any = None  # The caller's own. The stages only hand it on.
    first_member: int | None = None  # Of a whole archive: the `Member.start` to resume in.

    @property
    def path(self) -> str:
        """The name as users see it: with no credentials, and escapes for bytes that are no text."""
        path = redact_signature(self.stat.path)
        if path.isascii():
            return path
        return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")

    @property
    def key(self) -> str:
        return self.path if self.source.key is None else self.source.key

    @property
    def is_member(self) -> bool:
        return self.stat.is_member

    @property
    def is_whole_archive(self) -> bool:
        """Whether it stands for members that are found only as it is read, in one pass."""
        return self.stat.member is not None and not self.is_member

    @property
    def unread_bytes(self) -> int:
        """About how many stored bytes there are to read."""
        size = self.stat.size
        if self.start is None or self.start.offset > size:  # It is compressed.
            return size
        return size - self.start.offset


def find(sources: Iterable[Source], context: Context) -> Iterator[File]:
    """Yields the files of all sources, in order."""
    return chain.from_iterable(find_each(sources, context))


def find_each(sources: Iterable[Source], context: Context) -> Iterator[Iterator[File]]:
    """Yields the files of each source in turn, with the first requests of later ones under way.

    What cannot be matched comes out as a `File` with a `fault`.
    """

    def started(source: Source) -> Iterator[File]:
        return _started(_files(source, context))

    def is_slow(source: Source) -> bool:
        return source.data is None and context.storage.is_remote(source.name())

    return map_ahead(started, sources, context.storage.threads, is_slow)


def members_of(archive: File, source: Cursor, context: Context) -> Iterator[tuple[File, Cursor]]:
    """Yields the members of a whole archive, each with its bytes, as `source` reaches them."""
    for entry, content in archives.in_one_pass(archive.stat, source, context):
        if archive.first_member is None or entry.member.start >= archive.first_member:
            file = File(entry.stat, archive.source, archive.timestamp, entry.fault)
            yield _described(file) if context.options.file_metadata else file, content


def _started(files: Iterator[File]) -> Iterator[File]:
    return chain(list(islice(files, 1)), files)


def _files(source: Source, context: Context) -> Iterator[File]:
    options = context.options
    files = _in_time(_matches(source, context), options)
    if options.members is not None:
        files = _with_members(files, context)
    return map(_described, files) if options.file_metadata else files


def _in_time(files: Iterable[File], options: Options) -> Iterator[File]:
    for file in files:
        try:
            if file.fault is not None or selection.is_in_time(file.stat, options):
                yield file
        except Fault as fault:
            yield file._replace(fault=fault)


def _with_members(files: Iterable[File], context: Context) -> Iterator[File]:
    def opened(file: File) -> Iterator[File]:
        if file.fault is not None:
            return iter([file])
        entries = archives.files_in(file.stat, context)
        return _started(file._replace(stat=each.stat, fault=each.fault) for each in entries)

    def is_slow(file: File) -> bool:
        return context.storage.is_slow_to_read(file.stat)

    return chain.from_iterable(map_ahead(opened, files, context.storage.threads, is_slow))


def _described(file: File) -> File:
    if file.is_whole_archive:  # Its members are, and its own size would pass for the user's entry.
        return file
    facts = selection.facts(file.stat) if file.fault is None else {}
    metadata = {**facts, **selection.partitions(file.path), **file.source.metadata}
    return file._replace(source=file.source._replace(metadata=metadata))


def _matches(source: Source, context: Context) -> Iterator[File]:
    path = source.name()
    if source.data is not None:
        version = hashlib.sha256(source.data).hexdigest()
        stat = Stat(path, len(source.data), version, data=source.data)
        yield File(stat, source._replace(data=None))
        return
    source = source._replace(path=path)
    options = context.options
    is_empty = True
    syntax: listing.Syntax = options.policy.syntax if source.glob else "literal"
    matches = listing.find(
        context.storage, path, syntax, counters=context.counters, exclude=options.exclude or ()
    )
    for found in matches if is_path(path) else ():
        is_empty = False
        if isinstance(found, Stat):
            yield File(found, source)
        elif isinstance(found, listing.Unreachable):
            yield File(Stat(found.path, 0, None), source, fault=found.fault)
    if is_empty and not options.allow_empty_match:
        reason = "no file matches; check the name, or pass allow_empty_match=True"
        yield File(Stat(path, 0, None), source, fault=Fault("missing", reason))
