"""Finds the files that sources name, and fixes the version of each."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.find import listing
from beam_textstream.find.sources import Source, is_path
from beam_textstream.plan.model import File
from beam_textstream.storage.pool import map_ahead
from beam_textstream.storage.store import Stat


def match(sources: Iterable[Source], context: Context) -> Iterator[Iterator[File]]:
    """Yields the files of each source in turn, with the first requests of later ones under way.

    What cannot be matched comes out as a `File` with a `fault`.
    """

    def started(source: Source) -> Iterator[File]:
        files = _files(source, context)
        return chain(list(islice(files, 1)), files)

    def is_slow(source: Source) -> bool:
        return source.data is None and context.storage.is_remote(source.name())

    return map_ahead(started, sources, context.storage.threads, is_slow)


def _files(source: Source, context: Context) -> Iterator[File]:
    path = source.name()
    if source.data is not None:
        version = hashlib.sha256(source.data).hexdigest()
        stat = Stat(path, len(source.data), version, data=source.data)
        yield File(stat, source._replace(data=None))
        return
    source = source._replace(path=path)
    options = context.options
    syntax: listing.Syntax = "beam" if options.like_beam else "glob"
    is_empty = True
    matches = listing.find(context.storage, path, syntax if source.glob else "literal")
    for found in matches if is_path(path) else ():
        is_empty = False
        if isinstance(found, Stat):
            yield File(found, source)
        else:
            yield File(Stat(found.path, 0, None), source, fault=found.fault)
    if is_empty and not options.allow_empty_match:
        reason = "no file matches; check the name, or pass allow_empty_match=True"
        yield File(Stat(path, 0, None), source, fault=Fault("missing", reason))
