"""Which bytes of which files are new, given what has been read. Nothing here does I/O.

Invariants:
- A file continues a known one only if it holds the known bytes, and each is continued at most once.
- A file that continues none is read from its start.
- What is known is forgotten only when every file could be looked at, and none continues it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from beam_textstream.redaction import redact_signature
from beam_textstream.storage.store import Stat

SAMPLE_BYTES = 4096
# A file that has gone is remembered this long, if one that cannot be looked at may continue it.
DOUBT_SECONDS = 7 * 24 * 3600


class FileCheckpoint(NamedTuple):
    """How far one file has been read, and enough of its content to know it again.

    docs/only-what-is-new.md describes the fields, which are stored in this order.
    """

    path: str
    size: int
    version: str | None
    sample: int | None
    changed: float
    status: Literal["read", "held", "pending"] = "pending"
    end: int = 0
    line: int = 1
    head_bytes: int = 0
    head: str = ""
    tail_bytes: int = 0
    tail: str = ""
    is_open: bool = False
    last_reported: int = 0
    overrides: str = ""
    lost: float | None = None

    @property
    def stamp(self) -> tuple[int, str | None, int | None]:
        """What tells one version of a file from another, with no request."""
        return self.size, self.version, self.sample


class Continuation(NamedTuple):
    """How a file goes on from what was read of it."""

    known: FileCheckpoint
    tail: bytes = b""  # The decoded bytes before `known.end`.
    is_growing: bool = False


class Candidates:
    """FileCheckpoint files, looked up by how a file starts."""

    def __init__(self, known: Iterable[FileCheckpoint]) -> None:
        self._by_head: defaultdict[tuple[int, str], list[FileCheckpoint]] = defaultdict(list)
        for each in known:
            self._by_head[each.head_bytes, each.head or digest(b"")].append(each)
        self._lengths = sorted({length for length, _ in self._by_head})

    def alike(self, head: bytes) -> list[FileCheckpoint]:
        keys = ((length, digest(head[:length])) for length in self._lengths if length <= len(head))
        return [each for key in keys for each in self._by_head.get(key, ())]


Probe = Callable[
    [Sequence[tuple[Stat, Candidates]]], Iterable[Mapping[FileCheckpoint, bytes] | None]
]
"""For each file, the candidates that it holds with the bytes before their ends. None if unsure."""


class Changes(NamedTuple):
    due: dict[str, Continuation]  # The files to read, by path.
    kept: list[FileCheckpoint]  # The rest of the new state.


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def changes(
    known: Sequence[FileCheckpoint],
    files: Sequence[Stat],
    unsure: Collection[str],
    probe: Probe,
    now: float,
    settle: float,
) -> Changes:
    """Compares what has been read with what is there.

    Args:
        files: Each has a path of its own.
        unsure: The paths of files and folders that could not be looked at.
    """
    same, left = _same_versions(known, files)
    kept, open_files = [], []
    for stat in files:
        before = same.get(stat.path)
        if before is not None and not _is_due(before, now - settle):
            name = redact_signature(stat.path)
            is_current = before.path == name and before.lost is None
            kept.append(before if is_current else before._replace(path=name, lost=None))
        else:
            open_files.append(stat)
            left += [before._replace(path=redact_signature(stat.path))] if before else []

    pairs, unprobed = _pair(left, open_files, probe)
    due = {}
    for stat in open_files:
        if stat.path not in unprobed:
            before, tail = pairs.get(stat.path, (None, b""))
            due[stat.path] = _continuation(stat, before, tail, now, settle)
    if doubts := tuple(map(redact_signature, {*unsure, *unprobed})):
        continued = {id(before) for before, _ in pairs.values()}
        for each in left:
            lost = now if each.lost is None or each.path.startswith(doubts) else each.lost
            if id(each) not in continued and now - lost < DOUBT_SECONDS:
                kept.append(each._replace(lost=lost))
    return Changes(due, kept)


def _same_versions(
    known: Sequence[FileCheckpoint], files: Sequence[Stat]
) -> tuple[dict[str, FileCheckpoint], list[FileCheckpoint]]:
    """Pairs files with entries of the same size and version, which takes no request."""
    by_version: defaultdict[object, dict[str, FileCheckpoint]] = defaultdict(dict)
    left = []
    for each in known:
        if each.version is None or by_version[each.stamp].setdefault(each.path, each) is not each:
            left.append(each)
    same = {}
    for stat in files:
        if entries := by_version.get(_stamp(stat)):
            same[stat.path] = entries.pop(redact_signature(stat.path), None)
    for stat in files:  # Renamed. With no sample, a version may mean nothing under another name.
        if stat.sample is not None and (entries := by_version.get(_stamp(stat))):
            same[stat.path] = same[stat.path] or entries.popitem()[1]
    left += (each for entries in by_version.values() for each in entries.values())
    return {path: each for path, each in same.items() if each is not None}, left


def _stamp(stat: Stat) -> tuple[int, str | None, int | None]:
    return stat.size, stat.version, stat.sample


def _is_due(known: FileCheckpoint, settled_before: float) -> bool:
    return known.status == "pending" or (known.status == "held" and known.changed <= settled_before)


def _pair(
    known: Sequence[FileCheckpoint], files: Sequence[Stat], probe: Probe
) -> tuple[dict[str, tuple[FileCheckpoint, bytes]], set[str]]:
    """Returns what each file continues, and the files that could not be probed.

    A file goes to the longest entry that it holds. So if two logs begin alike, the one that was
    only a header cannot take the other's place.
    """
    pairs: dict[str, tuple[FileCheckpoint, bytes]] = {}
    unprobed: set[str] = set()

    def holders(
        questions: Sequence[tuple[Stat, Candidates]],
    ) -> dict[FileCheckpoint, dict[str, bytes]]:
        found: defaultdict[FileCheckpoint, dict[str, bytes]] = defaultdict(dict)
        for (stat, _), held in zip(questions, probe(questions), strict=True):
            unprobed.update([stat.path] if held is None else [])
            for each, tail in (held or {}).items():
                found[each][stat.path] = tail
        return found

    def place(
        entries: Iterable[FileCheckpoint], found: Mapping[FileCheckpoint, dict[str, bytes]]
    ) -> list[FileCheckpoint]:
        """Gives each entry its best file. Returns those that have lost theirs to a longer one."""
        displaced = []
        for each in sorted(entries, key=lambda each: -each.end):
            taken = {path: pairs[path][0].end if path in pairs else -1 for path in found[each]}
            path = min(taken, key=taken.__getitem__, default=None)
            if path is not None and taken[path] < each.end:
                displaced += [pairs[path][0]] if path in pairs else []
                pairs[path] = each, found[each][path]
        return displaced

    by_name = defaultdict(list)
    for each in known:
        by_name[each.path].append(each)
    named = [(stat, by_name.get(redact_signature(stat.path))) for stat in files]
    place(known, holders([(stat, Candidates(entries)) for stat, entries in named if entries]))

    placed = {id(each) for each, _ in pairs.values()}
    orphans = [each for each in known if each.end and id(each) not in placed]
    while orphans:
        candidates = Candidates(orphans)
        found = holders([(stat, candidates) for stat in files if stat.path not in unprobed])
        orphans = [each for each in place(orphans, found) if each.end]
    return {path: pair for path, pair in pairs.items() if path not in unprobed}, unprobed


def _continuation(
    stat: Stat, before: FileCheckpoint | None, tail: bytes, now: float, settle: float
) -> Continuation:
    path, size, version, sample = redact_signature(stat.path), stat.size, stat.version, stat.sample
    changed = now if stat.modified is None else min(stat.modified, now)
    known = before or FileCheckpoint(path, size, version, sample, changed)
    if known.stamp != _stamp(stat):
        known = known._replace(size=size, version=version, sample=sample, changed=changed)
    known = known._replace(path=path, status="pending", lost=None)
    return Continuation(known, tail, is_growing=now < known.changed + settle)
