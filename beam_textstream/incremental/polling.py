"""Looks at what is there now, for `incremental.changes` to say what is new.

Logs are rotated while they are looked at. A file that is caught in the middle of that is left for
the next look, which loses nothing.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from beam_textstream.context import Context
from beam_textstream.cursor import Cursor
from beam_textstream.errors import BookmarkError, Fault, Truncated
from beam_textstream.find import selection
from beam_textstream.find.files import File, find
from beam_textstream.find.sources import Source
from beam_textstream.framing.cutter import Mark
from beam_textstream.incremental import bookmark
from beam_textstream.incremental.changes import (
    SAMPLE_BYTES,
    Candidates,
    Continuation,
    FileCheckpoint,
    changes,
    digest,
)
from beam_textstream.options import Options
from beam_textstream.plan.layout import open_text
from beam_textstream.redaction import redact
from beam_textstream.storage import urls
from beam_textstream.storage.pool import map_ahead
from beam_textstream.storage.readahead import open_range
from beam_textstream.storage.store import Stat

# How long a finished copy of a log may stand beside it, before the log is emptied or deleted.
ROTATION_SECONDS = 10.0
_ADDED_TO_NAME = re.compile(r"[._-](?=[^/]*$)")


def poll(
    sources: Sequence[Source], known: Sequence[FileCheckpoint], context: Context
) -> tuple[list[File], list[FileCheckpoint]]:
    """Returns the files to read, oldest first, and what is known of all the others.

    A file that cannot be looked at comes with a `fault`, and the rest with a `continuation`.
    """
    now, options = time.time(), context.options
    listed = _listing(sources, context)
    files = {path: file for path, file in listed.items() if file.fault is None}
    faulty = [file for file in listed.values() if file.fault is not None]
    deferred = _in_rotation(sources, files, known, now, context)
    deferred.update(file.stat.path for file in faulty if _is_being_uploaded(file, now, context))
    faulty = [file for file in faulty if file.stat.path not in deferred]

    def holds(question: tuple[Stat, Candidates]) -> Mapping[FileCheckpoint, bytes] | None:
        file = files[question[0].path]
        try:
            return _held(file, question[1], context)
        except Fault as fault:
            is_unfinished = isinstance(fault, Truncated) and _age(file, now) < options.settle
            if is_unfinished or fault.kind in ("missing", "changed"):
                context.counters.add("files_deferred")
            else:
                faulty.append(file._replace(fault=fault))
            return None

    due, kept = changes(
        known,
        [_as_listed(file) for path, file in files.items() if path not in deferred],
        [*deferred, *(file.stat.path for file in faulty)],
        lambda questions: map_ahead(
            holds, questions, options.io_threads, lambda q: context.storage.is_slow_to_read(q[0])
        ),
        now,
        options.settle,
    )
    if deferred:
        context.counters.add("files_deferred", len(deferred))
    to_read = []
    for path, continuation in sorted(due.items(), key=lambda item: item[1].known.changed):
        try:
            if selection.is_in_time(files[path].stat, options):
                to_read.append(_continued(files[path], continuation, options))
                continue
        except Fault as fault:
            faulty.append(files[path]._replace(fault=fault))
        if continuation.known.end:
            kept.append(continuation.known)
    return faulty + to_read, kept


def _listing(sources: Sequence[Source], context: Context) -> dict[str, File]:
    """Files of any age are listed, so that one which is too old to read is not forgotten."""
    files: dict[object, File] = {}
    for file in find(sources, context.with_options(modified_after=None, modified_before=None)):
        if not bookmark.owns(file.stat.path):
            files.setdefault(_identity(file), file)
    return {file.stat.path: file for file in files.values()}


def _identity(file: File) -> object:
    """A local file may be named in several ways, such as through a link called `current`."""
    stat = file.stat
    if stat.sample is not None and not urls.scheme_of(stat.path):
        with suppress(OSError):
            status = os.stat(urls.local_path(stat.path))
            return (status.st_dev, status.st_ino) if status.st_ino else stat.path
    return stat.path


def _as_listed(file: File) -> Stat:
    member = file.stat.member
    return member.container if member and file.is_whole_archive else file.stat


def _is_being_uploaded(file: File, now: float, context: Context) -> bool:
    """Only an archive is opened as it is listed, and half of one looks damaged."""
    is_damaged = file.fault is not None and file.fault.kind == "corrupt" and not file.is_member
    return is_damaged and _age(file, now) < context.options.settle


def _continued(file: File, continuation: Continuation, options: Options) -> File:
    known = continuation.known
    own = options.overridden(file.source.overrides)
    values = {name: getattr(own, name) for name, _ in file.source.overrides}
    overrides = json.dumps(values) if values else ""
    if known.end and known.overrides != overrides:
        raise BookmarkError(
            f"{redact(file.path)} was read with {known.overrides or 'no options'} of its own, "
            "and others would cut its records differently; pass the same"
        )
    is_growing = continuation.is_growing and file.stat.member is None and file.stat.data is None
    known = known._replace(overrides=overrides)
    return file._replace(
        start=Mark(known.end, known.line) if known.end else None,
        is_growing=is_growing,
        tag=Continuation(known, continuation.tail),
    )


def _held(file: File, candidates: Candidates, context: Context) -> dict[FileCheckpoint, bytes]:
    """Returns the candidates whose bytes the file holds, each with the sample before its end."""
    held = {}
    with _text(file, context) as (text, is_plain):
        alike = candidates.alike(text.peek(SAMPLE_BYTES))
        for known in sorted(alike, key=lambda known: known.end - known.tail_bytes):
            start = known.end - known.tail_bytes
            if is_plain:
                if known.end > file.stat.size:
                    continue
                tail = (
                    context.storage.read(file.stat, start, known.end) if known.tail_bytes else b""
                )
            else:
                text.skip_to(start)
                tail = text.peek(known.tail_bytes)
            if digest(tail) == known.tail or not known.end:
                held[known] = tail
    return held


@contextmanager
def _text(file: File, context: Context) -> Iterator[tuple[Cursor, bool]]:
    """Gives a file's decoded bytes, and whether they can be read at any offset."""
    with open_range(context.storage, file.stat) as source:
        codec, text = open_text(source, file, context)
        yield text, codec is None and file.stat.seekable


def _in_rotation(
    sources: Sequence[Source],
    files: Mapping[str, File],
    known: Iterable[FileCheckpoint],
    now: float,
    context: Context,
) -> set[str]:
    versions = set(map(_version, known))
    deferred = set()
    seconds = min(ROTATION_SECONDS, context.options.settle)
    for path, file in files.items():
        if _age(file, now) < seconds and _version(file.stat) not in versions:
            for added in _ADDED_TO_NAME.finditer(path):
                log = files.get(path[: added.start()])
                if log is not None and _is_copy(file, log, context):
                    deferred |= {path, log.stat.path}
    # Only where files can be appended to can they be renamed in one step.
    can_move = any(file.stat.sample is not None for file in files.values())
    if versions and can_move and versions != {_version(file.stat) for file in files.values()}:
        deferred.update(_moved(files, _listing(sources, context), context))
    return deferred


def _version(file: FileCheckpoint | Stat) -> tuple[str, int, str | None]:
    return file.path, file.size, file.version


def _is_copy(file: File, log: File, context: Context) -> bool:
    """Whether a file is being made from a log, by copying or compressing it."""
    with suppress(Fault), _text(file, context) as (copy, _), _text(log, context) as (original, _):
        head = copy.sample(SAMPLE_BYTES)
        return bool(head) and original.sample(SAMPLE_BYTES).startswith(head)
    return False


def _moved(
    first: Mapping[str, File], second: Mapping[str, File], context: Context
) -> Iterator[str]:
    """A listing takes time, so it may miss a file that is renamed, or have it under two names."""
    yield from (path for path in second if path not in first and second[path].fault is None)
    for path, file in first.items():
        if path not in second:
            yield path
        elif second[path].stat != file.stat:
            try:
                context.storage.grown(file.stat)
            except Fault:
                yield path


def _age(file: File, now: float) -> float:
    return float("inf") if file.stat.modified is None else abs(now - file.stat.modified)
