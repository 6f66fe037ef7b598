"""Local files. No descriptor outlives one read, so a file can always be deleted at once."""

import errno
import os
import stat as modes
import uuid
from collections.abc import Iterator

from beam_textstream.errors import Fault
from beam_textstream.storage.store import Page, Stat, Store, Verdict, changed, folder_of

_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class LocalStore(Store):
    is_remote = False

    def split_name(self, path: str) -> tuple[str, str]:
        return path.replace(os.sep, "/"), ""

    def stat(self, path: str) -> Stat:
        status = os.stat(_os_path(path))
        if modes.S_ISDIR(status.st_mode):
            raise IsADirectoryError(path)
        if not modes.S_ISREG(status.st_mode):
            raise Fault("denied", "this is a pipe or a device; open it, and pass the open file")
        return Stat(path, status.st_size, _version(status))

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        folder = folder_of(prefix)
        names = []
        with os.scandir(_os_path(folder) or ".") as entries:
            for entry in entries:
                if not entry.is_symlink():
                    if entry.is_dir() or entry.is_file():
                        names.append(entry.name + "/" * entry.is_dir())
                elif not os.path.isdir(entry.path):
                    names.append(entry.name)
                elif not _leads_back(entry.path):
                    names.append(entry.name + "/")
        names.sort()
        return Page(map(folder.__add__, names))

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        descriptor = os.open(_os_path(stat.path), _READ_FLAGS)
        try:
            if start:
                os.lseek(descriptor, start, os.SEEK_SET)
            # Files under /proc claim to be empty. Asking for a byte shows them up.
            data = os.read(descriptor, stop - start or 1)
            status = os.fstat(descriptor)
        finally:
            os.close(descriptor)
        if (status.st_size, _version(status)) != (stat.size, stat.version) or len(data) > stat.size:
            raise changed()
        yield data

    def write(self, path: str, data: bytes) -> None:
        path = _os_path(path)
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        draft = f"{path}.{uuid.uuid4().hex}.tmp"
        try:
            with open(draft, "wb") as file:
                file.write(data)
            os.replace(draft, path)
        finally:
            if os.path.exists(draft):
                os.remove(draft)

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, OSError) and error.errno in (errno.ENAMETOOLONG, errno.ELOOP):
            return Verdict.MISSING
        return super().judge(error)


def _os_path(path: str) -> str:
    return path.removeprefix("file://")


def _version(status: os.stat_result) -> str:
    return str(status.st_mtime_ns)


def _leads_back(link: str) -> bool:
    """Whether following a link to a folder would bring a walk round to the link again."""
    target = os.path.realpath(link)
    parent = os.path.dirname(os.path.abspath(link))
    while os.path.realpath(parent) != target:
        if parent == os.path.dirname(parent):
            return False
        parent = os.path.dirname(parent)
    return True
