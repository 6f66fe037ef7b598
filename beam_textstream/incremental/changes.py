"""Which bytes of which files are new, given what has been read. Nothing here does I/O.

Invariants:
- A file continues a known one only with evidence that it is that file, and if it holds what was
  read of it. Each known file is continued at most once. Any other file is read from its start.
- A known file is forgotten only after `FORGET_SECONDS` of being gone from a source that names it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from beam_textstream.incremental.checkpoint import FileCheckpoint
from beam_textstream.incremental.identity import base_name, is_numbered, live_names
from beam_textstream.redaction import redact_signature
from beam_textstream.storage.store import Stat

FORGET_SECONDS = 7 * 24 * 3600
# Of many known files that share a name, a file is held against so many, and those of its size.
_MOST_CANDIDATES = 32


class Listed(NamedTuple):
    stat: Stat
    file_id: str | None = None

    @property
    def name(self) -> str:
        return redact_signature(self.stat.path)

    @property
    def stamp(self) -> tuple[int, str | None, int | None]:
        return self.stat.size, self.stat.version, self.stat.sample


Question = tuple[Listed, Sequence[FileCheckpoint]]
Verify = Callable[[Sequence[Question]], Iterable[Sequence[FileCheckpoint | None] | None]]
"""For each file, what it holds of each candidate: a checkpoint, or None. None if it is unsure."""


class Changes(NamedTuple):
    due: dict[str, FileCheckpoint]  # The files to read, by path, and where each goes on from.
    kept: list[FileCheckpoint]  # The rest of the new state.


def changes(
    known: Sequence[FileCheckpoint],
    files: Sequence[Listed],
    unsure: Collection[str],
    is_named: Callable[[str], bool],
    verify: Verify,
    now: float,
    settle: float,
) -> Changes:
    """Compares what has been read with what is there.

    Args:
        files: Each has a path of its own.
        unsure: The paths of files and folders that could not be looked at.
        is_named: Whether the sources would match a path, if there were such a file.
    """
    same, left = _unchanged(known, files)
    kept, due, changed = [], {}, []
    for file in files:
        if (before := same.get(file.stat.path)) is None:
            changed.append(file)
        elif before.status == "pending" or (
            before.status == "held" and before.changed <= now - settle
        ):
            due[file.stat.path] = _continued(file, before, now)
        else:
            kept.append(_as_seen(file, before))

    pairing = _Pairing(verify)
    left = pairing.run(left, changed, files, is_named)
    for file in changed:
        if file.stat.path not in pairing.unsure:
            due[file.stat.path] = _continued(file, pairing.held_by(file), now)
    doubts = tuple(map(redact_signature, {*unsure, *pairing.unsure}))
    present = {file.name for file in files} if left else set()
    return Changes(due, [*kept, *_remembered(left, present, doubts, is_named, now)])


def _unchanged(
    known: Sequence[FileCheckpoint], files: Sequence[Listed]
) -> tuple[dict[str, FileCheckpoint], list[FileCheckpoint]]:
    """Pairs files with checkpoints of the same size and version, which takes no request."""
    same: dict[str, FileCheckpoint] = {}
    index, left = defaultdict[Hashable, list[FileCheckpoint]](list), []
    for each in known:
        if each.version is None or (each.is_replaced and not each.file_id):
            left.append(each)
        else:
            index[each.file_id or each.path, each.stamp].append(each)
    for file in files if index else ():
        entries = index.get((file.file_id, file.stamp)) or index.get((file.name, file.stamp))
        if entries:
            same[file.stat.path] = entries.pop()
    return same, [*left, *(each for entries in index.values() for each in entries)]


class _Pairing:
    """Gives each changed file the longest checkpoint that it holds, among those it could be.

    So if two logs begin alike, the one that was only a header cannot take the other's place.
    """

    def __init__(self, verify: Verify) -> None:
        self.unsure: set[str] = set()
        self._verify = verify
        # By path: the checkpoint as it was known, and as the file bears it out.
        self._pairs: dict[str, tuple[FileCheckpoint, FileCheckpoint]] = {}

    def held_by(self, file: Listed) -> FileCheckpoint | None:
        return self._pairs[file.stat.path][1] if file.stat.path in self._pairs else None

    def run(
        self,
        known: list[FileCheckpoint],
        changed: Sequence[Listed],
        files: Sequence[Listed],
        is_named: Callable[[str], bool],
    ) -> list[FileCheckpoint]:
        """Returns the checkpoints that no file continues."""
        if not (changed and known):
            return known
        own = _Index(known, _own_keys)
        self._place([(f, own.find(f, [("id", f.file_id), ("path", f.name)])) for f in changed])
        names = {base_name(file.stat.path) for file in files}
        # One that is not named may be where it always was, so a file like it proves nothing.
        orphans = [each for each in self._left(known) if each.reach and is_named(each.path)]
        # A file that holds only some of its own checkpoint may have handed the rest to a copy.
        partly = {p: pair for p, pair in self._pairs.items() if pair[1].reach < pair[0].reach}
        orphans += [each for each, _ in partly.values()]
        while orphans:
            others = _Index(orphans, _former_keys)
            questions = [(f, others.find(f, self._later_keys(f, names))) for f in changed]
            orphans = [each for each in self._place(questions) if each.reach]
        for own_path, (each, _) in partly.items():
            paths = [path for path, pair in self._pairs.items() if pair[0] is each]
            paths.sort(key=lambda path: (self._pairs[path][1].reach, path == own_path))
            for path in paths[:-1]:
                del self._pairs[path]
        for path in self.unsure:
            self._pairs.pop(path, None)
        return self._left(known)

    def _left(self, known: list[FileCheckpoint]) -> list[FileCheckpoint]:
        placed = {id(each) for each, _ in self._pairs.values()}
        return [each for each in known if id(each) not in placed]

    def _later_keys(self, file: Listed, names: Collection[str]) -> Iterator[Hashable]:
        """The evidence that a file has taken over from one of another name."""
        name = base_name(file.stat.path)
        if file.stat.path not in self._pairs:
            yield from (("name", name), ("stamp", file.stamp))
        lives = list(live_names(name))
        # `part-1.csv` and `part-2.csv` are not a log's generations, unless the log is there too.
        is_generation = is_numbered(name) and (
            name.rpartition(".")[2].isdigit() or any(map(names.__contains__, lives))
        )
        for live in lives:
            yield ("live", live)
            yield from [("generation", live)] * is_generation

    def _place(self, questions: Sequence[Question]) -> list[FileCheckpoint]:
        """Returns the checkpoints that have lost their file to a longer one."""
        asked = []
        for file, candidates in questions:
            if longer := [each for each in candidates if each.reach > self._reach(file)]:
                asked += [(file, longer)] * (file.stat.path not in self.unsure)
        found = []
        for (file, candidates), held in zip(asked, self._verify(asked), strict=True):
            self.unsure.update([file.stat.path] if held is None else [])
            pairs = zip(candidates, held or (), strict=False)
            found += [(file, each, now) for each, now in pairs if now is not None]

        def rank(match: tuple[Listed, FileCheckpoint, FileCheckpoint]) -> tuple[int, int, bool]:
            file, each, now = match
            return -now.reach, self._reach(file), each.file_id != file.file_id

        placed, displaced = set(), []
        for file, each, now in sorted(found, key=rank):
            if id(each) not in placed and now.reach > self._reach(file):
                displaced += [self._pairs[file.stat.path][0]] if self.held_by(file) else []
                self._pairs[file.stat.path] = each, now
                placed.add(id(each))
        return displaced

    def _reach(self, file: Listed) -> int:
        return -1 if (held := self.held_by(file)) is None else held.reach


def _own_keys(each: FileCheckpoint) -> Iterator[Hashable]:
    yield from [("id", each.file_id)] * (each.file_id is not None)
    yield from [("path", each.path)] * (not each.is_replaced)


def _former_keys(each: FileCheckpoint) -> Iterator[Hashable]:
    name = base_name(each.path)
    yield ("live", name)
    yield from [("name", name)] * (not each.is_replaced)
    # With no sample, a version may mean nothing under another name.
    yield from [("stamp", each.stamp)] * (each.sample is not None)
    if is_numbered(name):
        yield from (("generation", live) for live in live_names(name))


class _Index:
    """Finds checkpoints that share a key with a file, as quickly for many as for few."""

    def __init__(
        self, known: Iterable[FileCheckpoint], keys: Callable[[FileCheckpoint], Iterable[Hashable]]
    ) -> None:
        self._by_key = defaultdict[Hashable, list[FileCheckpoint]](list)
        for each in sorted(known, key=lambda each: -each.changed):
            for key in keys(each):
                for entry in (key, (key, each.size)):
                    if len(self._by_key[entry]) < _MOST_CANDIDATES:
                        self._by_key[entry].append(each)

    def find(self, file: Listed, keys: Iterable[Hashable]) -> list[FileCheckpoint]:
        entries = (entry for key in keys for entry in (key, (key, file.stat.size)))
        return list({id(e): e for entry in entries for e in self._by_key.get(entry, ())}.values())


def _as_seen(file: Listed, known: FileCheckpoint) -> FileCheckpoint:
    if (known.path, known.file_id, known.lost) == (file.name, file.file_id, None):
        return known
    return known.but(path=file.name, file_id=file.file_id, lost=None, is_replaced=False)


def _continued(file: Listed, before: FileCheckpoint | None, now: float) -> FileCheckpoint:
    stat = file.stat
    changed = now if stat.modified is None else min(stat.modified, now)
    if before is None:
        return FileCheckpoint(file.name, *file.stamp, changed, file.file_id)
    known = _as_seen(file, before).but(status="pending")
    if known.stamp == file.stamp:
        return known
    has_grown = known.has_grown or (stat.size > known.size and before.path == file.name)
    return known.but(
        size=stat.size,
        version=stat.version,
        sample=stat.sample,
        changed=changed,
        has_grown=has_grown,
    )


def _remembered(
    gone: Iterable[FileCheckpoint],
    present: Collection[str],
    doubts: tuple[str, ...],
    is_named: Callable[[str], bool],
    now: float,
) -> Iterator[FileCheckpoint]:
    """One whose name holds another file may yet turn up under the name that rotation gave it."""
    replaced = Counter[str]()
    for each in sorted(gone, key=lambda each: -each.changed):
        if each.path.startswith(doubts):
            yield each
            continue
        is_replaced = each.is_replaced or each.path in present
        lost = (each.lost or now) if is_replaced or is_named(each.path) else None
        replaced[each.path] += is_replaced
        is_recent = now - (lost or now) < FORGET_SECONDS and replaced[each.path] <= _MOST_CANDIDATES
        if is_recent and (each.reach or each.status == "read"):
            yield each.but(lost=lost, is_replaced=is_replaced)
