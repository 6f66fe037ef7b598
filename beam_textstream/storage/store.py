"""What a kind of store must do. Stores make one attempt; `Storage` does the retrying."""

import abc
import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from beam_textstream.errors import Fault


class Stat(NamedTuple):
    """One version of a file."""

    path: str
    size: int  # Only an estimate if the file is not seekable.
    version: str | None
    seekable: bool = True
    data: bytes | None = None  # The whole content of a file that lives in the pipeline.
    modified: float | None = None  # Seconds since the epoch, if the store says.
    sample: int | None = None  # A checksum of some of its bytes, if it could be appended to.


class Page(NamedTuple):
    """Part of a listing, in order of name.

    An entry is a bare name if the listing did not give its size and version. The name of a
    folder ends in a slash.
    """

    entries: Iterable[Stat | str]
    next_token: str | None = None


class Settings(NamedTuple):
    storage_options: Mapping[str, Any] | None
    threads: int
    timeout: float


class Verdict(enum.Enum):
    """What an error from a store's client means."""

    MISSING = enum.auto()
    DENIED = enum.auto()
    CHANGED = enum.auto()
    PASSING = enum.auto()
    FATAL = enum.auto()


class Store(abc.ABC):
    """One kind of storage.

    Attributes:
        is_flat: Whether names are keys, listed by prefix, rather than a tree of folders.
        is_remote: Whether a request takes long enough to be worth a thread.
    """

    is_flat = False
    is_remote = True

    def split_name(self, path: str) -> tuple[str, str]:
        """Splits a path into the part that may be a pattern and a tail that never is."""
        return path, ""

    @abc.abstractmethod
    def stat(self, path: str) -> Stat:
        """Raises if `path` is not a file."""

    @abc.abstractmethod
    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        """Lists the folder that `prefix` points into.

        A flat store lists only names that start with `prefix`, at any depth if `deep`.
        """

    @abc.abstractmethod
    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        """Yields the bytes as they arrive, and raises rather than yield another version's."""

    @abc.abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Replaces a file atomically."""

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
            return Verdict.MISSING
        if isinstance(error, PermissionError):
            return Verdict.DENIED
        return Verdict.PASSING if isinstance(error, OSError | EOFError) else Verdict.FATAL


def judge_status(status: int) -> Verdict:
    """Reads an HTTP status the way S3, GCS and Azure all document it."""
    if status in (404, 410):
        return Verdict.MISSING
    if status in (401, 403):
        return Verdict.DENIED
    if status in (412, 416):  # Every range that is asked for exists in the matched version.
        return Verdict.CHANGED
    is_passing = status in (408, 429) or (status >= 500 and status != 501)
    return Verdict.PASSING if is_passing else Verdict.FATAL


def changed() -> Fault:
    return Fault(
        "changed",
        "the file was replaced or has grown since it was matched, so the lines read from it are "
        "suspect; run again once it is no longer being written",
    )


def split_bucket(url: str) -> tuple[str, str, str]:
    """Returns `scheme://bucket/`, the bucket and the key."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    return f"{scheme}://{bucket}/", bucket, key


def folder_of(prefix: str) -> str:
    return prefix[: prefix.rfind("/") + 1]


def name_of(entry: Stat | str) -> str:
    return entry if isinstance(entry, str) else entry.path
