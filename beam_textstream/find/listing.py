"""Turns a name into the files that it means, in order of name, a page at a time."""

import heapq
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Literal, NamedTuple

from beam_textstream.errors import Fault
from beam_textstream.find import patterns
from beam_textstream.find.patterns import Pattern
from beam_textstream.storage.client import Storage
from beam_textstream.storage.pool import map_ahead
from beam_textstream.storage.store import Stat, name_of

Syntax = Literal["glob", "literal", "beam"]


class Unreachable(NamedTuple):
    """A file, or a folder that may hold some, that could not be looked at."""

    path: str
    fault: Fault


_LONGEST_NAME = 1024
_NO_FILE = Unreachable("", Fault("missing", "there is no such file"))


def find(storage: Storage, path: str, syntax: Syntax) -> Iterator[Stat | Unreachable]:
    """Yields the file of that name if there is one, and else the pattern's or folder's files."""
    store = storage.store(path)
    name, tail = store.split_name(path)
    # A long list in braces is no file's name, and a store would call the request malformed.
    literal = _stat(storage, path) if len(name) <= _LONGEST_NAME or "{" not in name else _NO_FILE
    if isinstance(literal, Stat):
        # Some tools mark a folder in a bucket with an empty object of the same name.
        may_be_folder = store.is_flat and not literal.size and syntax != "beam"
        below = (
            _matches(storage, patterns.folder_pattern(name), tail) if may_be_folder else iter(())
        )
        first = next(below, None)
        yield from chain([first], below) if isinstance(first, Stat) else [literal]
        return
    names = list(patterns.expand_braces(name)) if syntax == "glob" else [name]
    is_pattern = syntax != "literal" and (names != [name] or patterns.has_wildcards(name))

    found = False
    if is_pattern or (syntax == "beam" and name.endswith("/")):
        streams = [_alternative(storage, each, tail, syntax) for each in names]
        merged = heapq.merge(*streams, key=lambda match: match.path)
        for _, same_name in groupby(merged, key=lambda match: match.path):
            found = True
            yield next(same_name)
    if not found and syntax != "beam":
        # Credentials for a prefix may not cover the name of the folder itself.
        for match in _matches(storage, patterns.folder_pattern(name), tail):
            if isinstance(match, Unreachable) and not found and literal.fault.kind != "missing":
                break
            found = True
            yield match
    if not found and not is_pattern and literal.fault.kind != "missing":
        yield literal


def _alternative(
    storage: Storage, name: str, tail: str, syntax: Syntax
) -> Iterator[Stat | Unreachable]:
    if syntax == "beam":
        return _matches(storage, patterns.beam_pattern(name), tail)
    if patterns.has_wildcards(name):
        return _matches(storage, patterns.glob_pattern(name), tail)
    return find(storage, name + tail, "literal")


def _matches(storage: Storage, pattern: Pattern, tail: str) -> Iterator[Stat | Unreachable]:
    def complete(entry: Stat | Unreachable | str) -> Stat | Unreachable:
        if isinstance(entry, str):
            return _stat(storage, entry + tail)
        return entry._replace(path=entry.path + tail) if tail else entry

    is_remote = storage.is_remote(pattern.prefix + tail)
    entries = _walk(storage, pattern, pattern.prefix, tail)
    return map_ahead(complete, entries, storage.threads, lambda e: is_remote and isinstance(e, str))


def _walk(
    storage: Storage, pattern: Pattern, prefix: str, tail: str
) -> Iterator[Stat | Unreachable | str]:
    is_flat = storage.store(prefix + tail).is_flat
    token = None
    while True:
        try:
            entries, token = storage.list(prefix + tail, pattern.folders is not None, token)
        except Fault as fault:
            if fault.kind != "missing":
                yield Unreachable(prefix, fault)
            return
        for entry in entries:
            name = name_of(entry)
            if not name.endswith("/"):
                if pattern.files.fullmatch(name):
                    yield entry
            elif not is_flat and pattern.folders and pattern.folders.fullmatch(name):
                yield from _walk(storage, pattern, name, tail)
        if not token:
            return


def _stat(storage: Storage, path: str) -> Stat | Unreachable:
    try:
        return storage.stat(path)
    except Fault as fault:
        return Unreachable(path, fault)
