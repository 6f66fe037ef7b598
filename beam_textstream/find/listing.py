"""Turns a name into the files that it means, each once, a page at a time.

They come in order of name if the store lists them so.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, starmap
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from beam_textstream import patterns
from beam_textstream.counters import Counters
from beam_textstream.errors import Fault
from beam_textstream.patterns import Pattern, Test
from beam_textstream.storage.client import Storage
from beam_textstream.storage.pool import map_ahead
from beam_textstream.storage.store import Stat, name_of
from beam_textstream.storage.urls import folder_of

Syntax = Literal["glob", "literal", "beam"]


class Unreachable(NamedTuple):
    """A file, or a folder that may hold some, that could not be looked at."""

    path: str
    fault: Fault


class Excluded(NamedTuple):
    """A file, or a folder that may hold some, that `exclude` left out."""

    path: str


Match = Stat | Unreachable | Excluded

_LONGEST_NAME = 1024
_NO_FILE = Unreachable("", Fault("missing", "there is no such file"))
_PATH, _PREFIX = attrgetter("path"), attrgetter("prefix")


def find(
    storage: Storage,
    path: str,
    syntax: Syntax,
    *,
    counters: Counters | None = None,
    exclude: Sequence[str] = (),
) -> Iterator[Match]:
    """Yields the file of that name if there is one, and else the pattern's or folder's files.

    It yields nothing only if nothing matches.
    """
    name, tail = storage.store(path).split_name(path)
    search = _Search(storage, tail, counters or Counters(), exclude)
    # A long list in braces is no file's name, and a store would call the request malformed.
    literal = search.stat(name) if len(name) <= _LONGEST_NAME or "{" not in name else _NO_FILE

    is_pattern = False
    if syntax != "literal" and not isinstance(literal, Stat):
        try:
            names = patterns.expand_braces(name) if syntax == "glob" else [name]
            is_pattern = names != [name] or patterns.has_wildcards(name)
            is_listed = syntax == "beam" and (is_pattern or name.endswith("/"))
            meanings: list[Match | Pattern] = [patterns.beam_pattern(name)] if is_listed else []
        except ValueError as error:
            yield Unreachable(path, Fault("missing", str(error)))
            return
        if syntax == "glob" and is_pattern:
            meanings = list(map(search.alternative, names))
        fixed = patterns.fixed_prefix(name if names == [name] else name.partition("{")[0])
        matches = search.merged(meanings, folder_of(fixed))
        if first := next(matches, None):
            yield first
            yield from matches
            return

    meaning = literal if syntax == "beam" else search.file_or_folder(name, literal)
    if isinstance(meaning, Pattern):
        yield from search.merged([meaning], meaning.prefix)
    elif isinstance(meaning, Stat) and not exclude:
        yield meaning
    elif isinstance(meaning, Stat) or not (is_pattern or meaning.fault.kind == "missing"):
        yield from search.merged([meaning], folder_of(name))


@dataclass
class _Search:
    storage: Storage
    tail: str  # What follows each name in its path, such as a query.
    counters: Counters
    exclude: Sequence[str]

    def stat(self, name: str) -> Stat | Unreachable:
        try:
            return self.storage.stat(name + self.tail)
        except Fault as fault:
            return Unreachable(name + self.tail, fault)

    def alternative(self, name: str) -> Match | Pattern:
        if patterns.has_wildcards(name):
            return patterns.glob_pattern(name)
        return self.file_or_folder(name, self.stat(name))

    def file_or_folder(
        self, name: str, literal: Stat | Unreachable
    ) -> Stat | Unreachable | Pattern:
        if isinstance(literal, Unreachable):
            if literal.fault.kind == "missing":
                return patterns.folder_pattern(name)
        elif literal.size or not self.storage.store(literal.path).is_flat:
            return literal
        # Some tools mark a folder in a bucket with an empty object of the same name, and
        # credentials for a prefix may not cover the name of the folder itself.
        folder = patterns.folder_pattern(name)
        first = next(replace(self, counters=Counters())._walk(folder, folder.prefix), None)
        return folder if isinstance(first, Stat | str) else literal

    def merged(self, meanings: Sequence[Match | Pattern], root: str) -> Iterator[Match]:
        """Gives a file to the meaning with the longest prefix that has it, whatever the order."""
        excludes = patterns.exclusion(self.exclude, root) if self.exclude else None
        named = {m.path.removesuffix(self.tail): m for m in meanings if not isinstance(m, Pattern)}
        listed = sorted((m for m in meanings if isinstance(m, Pattern)), key=_PREFIX)
        by_prefix = {key: patterns.union(list(same)) for key, same in groupby(listed, _PREFIX)}
        lengths = set(map(len, by_prefix))

        def own_matches(pattern: Pattern) -> Iterator[Match]:
            longer = [length for length in lengths if length > len(pattern.prefix)]

            def is_taken(name: str) -> bool:
                rivals = (by_prefix.get(name[:length]) for length in longer if length <= len(name))
                return name in named or any(rival and rival.files(name) for rival in rivals)

            taken = is_taken if named or longer else None
            entries = self._walk(pattern, pattern.prefix, excludes, taken)
            return chain.from_iterable(starmap(self._completed, groupby(entries, type)))

        streams = list(map(own_matches, by_prefix.values()))
        if named:
            kept = (
                self._excluded(match.path) if excludes and excludes(name) else match
                for name, match in named.items()
            )
            streams.append(iter(sorted(kept, key=_PATH)))
        if len(streams) == 1:
            return streams[0]
        # Two walks may both fail at the same folder.
        return (next(same) for _, same in groupby(heapq.merge(*streams, key=_PATH), _PATH))

    def _walk(
        self, pattern: Pattern, prefix: str, excludes: Test | None = None, taken: Test | None = None
    ) -> Iterator[Match | str]:
        is_flat = self.storage.store(prefix + self.tail).is_flat
        _, files, folders, within = pattern
        token = None
        while True:
            try:
                entries, token = self.storage.list(prefix + self.tail, folders is not None, token)
            except Fault as fault:
                if fault.kind != "missing":
                    yield Unreachable(prefix, fault)
                return
            for entry in entries:
                name = name_of(entry)
                is_folder = name.endswith("/")
                if is_flat if is_folder else (taken and taken(name)):
                    continue
                if not ((folders and folders(name)) if is_folder else files(name)):
                    if within and within(name):
                        self.counters.add("names_skipped")
                elif excludes and excludes(name):
                    yield self._excluded(name)
                elif is_folder:
                    yield from self._walk(pattern, name, excludes, taken)
                else:
                    yield entry
            if not token:
                return

    def _excluded(self, path: str) -> Excluded:
        self.counters.add("names_skipped")
        return Excluded(path)

    def _completed(self, kind: type, entries: Iterator[Any]) -> Iterator[Match]:
        """Finishes a run of entries of one kind. Bare names need a request each."""
        if kind is str:
            storage, tail = self.storage, self.tail
            return map_ahead(
                self.stat, entries, storage.threads, lambda name: storage.is_remote(name + tail)
            )
        return (e._replace(path=e.path + self.tail) for e in entries) if self.tail else entries
