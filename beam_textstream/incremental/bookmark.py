"""Keeps what has been read between runs. docs/only-what-is-new.md describes the stored form.

Invariants:
- The state is the committed file with the highest number. It is written once, under a name that
  only one writer can take, and that one step is the commit.
- Anything else in the folder may be lost or left over at any time.
"""

import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from beam_textstream.context import Context
from beam_textstream.errors import BookmarkError, Fault
from beam_textstream.incremental.changes import FileCheckpoint
from beam_textstream.options import Options, check_type
from beam_textstream.redaction import redact
from beam_textstream.storage.client import Storage
from beam_textstream.storage.sealed import seal, unseal
from beam_textstream.storage.store import name_of

_FORMAT = b"beam-textstream-bookmark 1"
# The underscore hides them from a read of a folder that happens to hold the bookmark.
_COMMITTED, _RUN = "_committed-", "_run-"
_OURS = re.compile(rf"{_COMMITTED}\d{{12}}|{_RUN}\d{{20}}-\w{{8}}")
_CUTTING_OPTIONS = (
    *("encoding", "delimiter", "universal_newlines", "quotechar", "separator", "escapechar"),
    *("skip_header_lines", "record_start", "compression", "members"),
)


class Run(NamedTuple):
    """One reading under a bookmark. Once committed, it is the state that the next starts from."""

    id: str
    options: Mapping[str, str]
    base: int = 0  # The number of the commit that it started from.
    files: list[FileCheckpoint] | None = None  # None until it has finished reading.


class Bookmark:
    """Where the last committed run stopped, in every file.

    Example::

        bookmark = Bookmark("gs://bucket/state/nightly")
        with beam.Pipeline() as pipeline:
            pipeline | ReadFromTextStream("gs://bucket/logs", bookmark=bookmark) | ...
        bookmark.commit()

    Args:
        folder: A path or URL that is this bookmark's alone. It need not exist yet.
        storage_options: For the folder, if they differ from those of the reader.

    Attributes:
        run: The id of the last run that was begun with this object.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
    ) -> None:
        check_type("folder", folder, (str, os.PathLike))
        check_type("storage_options", storage_options, (Mapping, type(None)))
        if not os.fspath(folder):
            raise ValueError("a bookmark needs a folder")
        self.folder = os.fspath(folder).rstrip("/")
        self.run: str | None = None
        self._storage_options = storage_options

    def __repr__(self) -> str:
        return f"Bookmark({redact(self.folder)!r})"

    def commit(self, run: str | None = None) -> str:
        """Makes the next run start after this one. Call it once the run's output is safe.

        Args:
            run: By default the last that was begun with this object, or else with this folder.

        Returns:
            The id of the run. Committing it again does nothing.

        Raises:
            BookmarkError: If the run has not finished reading, or another was committed first.
        """
        with self._storage() as storage:
            names = self._names(storage)
            runs = [name.removeprefix(_RUN) for name in names if name.startswith(_RUN)]
            number, last = self._last_commit(storage, names)
            run = run or self.run or max([*runs, last.id] if last else runs, default=None)
            if run is None:
                raise self._error("no run has used it, so there is nothing to commit")
            proposal = self._read(storage, _RUN + run) if run in runs else None
            # A template runs many times under one id.
            is_new = proposal is not None and (proposal.files is None or proposal.base == number)
            if last is not None and last.id == run and not is_new:  # Only tidying may be left.
                names = [name for name in names if name <= _RUN + run]
            else:
                self._accept(storage, self._finished(run, proposal, number))
                number += 1
            for name in names:
                if name != _committed(number):
                    storage.delete(f"{self.folder}/{name}")
        return run

    def begin(self, options: Options) -> Run:
        """Notes that a run is about to start, so that no earlier one is committed in its place."""
        base, _ = self.load(options)
        self.run = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}"
        run = Run(self.run, cutting_options(options), base)
        self.propose(run)
        return run

    def load(self, options: Options) -> tuple[int, list[FileCheckpoint]]:
        """Returns the number of the last commit, and what had been read by then."""
        if self._storage_options is None:
            self._storage_options = options.storage_options
        with self._storage() as storage:
            number, last = self._last_commit(storage, self._names(storage))
        if last is None:
            return 0, []
        if difference := first_difference(last.options, cutting_options(options)):
            raise self._error(
                f"it was made with {difference}, which would cut records differently; "
                "pass the same, or use a new folder and read all again"
            )
        return number, last.files or []

    def propose(self, run: Run) -> None:
        with self._storage() as storage:
            storage.write(f"{self.folder}/{_RUN}{run.id}", seal(_FORMAT, run._asdict()))

    def _finished(self, run: str, proposal: Run | None, base: int) -> Run:
        if not _OURS.fullmatch(_RUN + run):
            raise self._error(f"{run!r} is not the id of a run")
        if proposal is not None and proposal.files is None:
            raise self._error(f"run {run} has not finished reading; wait for it, or run again")
        if proposal is None or proposal.base != base:
            raise self._overtaken(run)
        return proposal

    def _accept(self, storage: Storage, run: Run) -> None:
        name = _committed(run.base + 1)
        is_first = storage.create(f"{self.folder}/{name}", seal(_FORMAT, run._asdict()))
        # The name is free again once a later commit has tidied up.
        if not is_first or max(filter(_is_committed, self._names(storage))) != name:
            raise self._overtaken(run.id)

    def _last_commit(self, storage: Storage, names: Iterable[str]) -> tuple[int, Run | None]:
        if name := max(filter(_is_committed, names), default=None):
            return int(name.removeprefix(_COMMITTED)), self._read(storage, name)
        return 0, None

    def _names(self, storage: Storage) -> list[str]:
        names: list[str] = []
        token = None
        while True:
            try:
                entries, token = storage.list(f"{self.folder}/_", False, token)
            except Fault as fault:
                if fault.kind == "missing" and token is None:
                    return []
                raise
            names += (name_of(entry).rpartition("/")[2] for entry in entries)
            if not token:
                return list(filter(_OURS.fullmatch, names))

    def _read(self, storage: Storage, name: str) -> Run:
        stat = storage.stat(f"{self.folder}/{name}")
        try:
            run = Run(**unseal(_FORMAT, storage.read(stat, 0, stat.size)))
            for field, kind in (("id", str), ("options", dict), ("base", int)):
                check_type(field, getattr(run, field), (kind,))
            is_begun = run.files is None and not _is_committed(name)
            return run if is_begun else run._replace(files=known_from(run.files))
        except (ValueError, TypeError) as error:
            raise self._error(
                f"{name} is damaged, or from a later release ({error}); restore it from a copy, "
                "or delete the folder to read all again"
            ) from None

    @contextmanager
    def _storage(self) -> Iterator[Storage]:
        try:
            yield Context(Options(storage_options=self._storage_options)).storage
        except Fault as fault:
            reason = "this is not a folder that can be written to; choose another"
            raise self._error(reason if fault.kind == "missing" else fault.reason) from None

    def _overtaken(self, run: str) -> BookmarkError:
        return self._error(
            f"run {run} is not among those begun since the last commit, so another has read the "
            "same records; discard its output"
        )

    def _error(self, reason: str) -> BookmarkError:
        return BookmarkError(f"the bookmark {redact(self.folder)}: {reason}")


def bookmark_of(options: Options) -> Bookmark | None:
    """YAML and the command give just the folder."""
    given = options.bookmark
    return given if isinstance(given, Bookmark | None) else Bookmark(given)


def cutting_options(options: Options) -> dict[str, str]:
    values = {**vars(options), "separator": options.quotechar and (options.separator or ",")}
    if (pattern := options.record_start) is not None:  # Its `repr` is cut short.
        flags = pattern.flags & ~re.UNICODE
        values["record_start"] = (pattern.pattern, flags) if flags else pattern.pattern
    return {name: repr(values[name]) for name in _CUTTING_OPTIONS}


def first_difference(then: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    differing = (name for name in now if then.get(name, "None") != now[name])
    return next((f"{name}={then.get(name)}, not {now[name]}" for name in differing), None)


def known_from(rows: Any) -> list[FileCheckpoint]:
    """Takes entries back from JSON. Raises ValueError if they are not such."""
    try:
        known = msgspec.convert(rows, list[FileCheckpoint])
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    if not all(
        0 <= each.tail_bytes <= each.end < 2**62 and 0 < each.line < 2**62 for each in known
    ):
        raise ValueError("an entry's place is impossible")
    return known


def owns(path: str) -> bool:
    """Whether a file is one of a bookmark's own, which a pattern may well match."""
    return _OURS.match(path, path.rfind("/") + 1) is not None


def _committed(number: int) -> str:
    return f"{_COMMITTED}{number:012}"


def _is_committed(name: str) -> bool:
    return name.startswith(_COMMITTED)
