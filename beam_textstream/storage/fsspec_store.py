"""Any file system that fsspec has a driver for."""

import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import fsspec

from beam_textstream.storage.store import (
    Page,
    Settings,
    Stat,
    Store,
    Verdict,
    changed,
    folder_of,
    judge_status,
    name_of,
)

# Drivers have no common name for a version. These are in order of trust.
_CONTENT_FIELDS = ("generation", "ETag", "etag", "sha", "blob_id", "CRC", "md5")
_TIME_FIELDS = ("mtime", "LastModified", "modificationTime", "modify", "updated", "created")
# One for all, as fsspec shares instances, and chained ones share what they wrap.
_BLOCKING_DRIVERS = threading.RLock()


class FsspecStore(Store):
    """fsspec has no conditional read, so the version is looked up again after each one."""

    def __init__(self, path: str, settings: Settings) -> None:
        self._fs, _ = fsspec.core.url_to_fs(path, **(settings.storage_options or {}))
        # A blocking driver may share one handle or connection between its files.
        self.is_remote = bool(self._fs.async_impl)
        self._turn = nullcontext() if self.is_remote else _BLOCKING_DRIVERS

    def split_name(self, path: str) -> tuple[str, str]:
        name = chain_head(path)
        return name, path[len(name) :]

    def stat(self, path: str) -> Stat:
        with self._turn:
            self._fs.invalidate_cache()
            info = self._fs.info(self._inner(path))
        if info["type"] == "directory":
            raise IsADirectoryError(path)
        return _stat(path, info)

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        folder = folder_of(chain_head(prefix))
        inner = self._inner(folder)
        with self._turn:
            self._fs.invalidate_cache()
            infos = self._fs.ls(inner, detail=True)
        entries: list[Stat | str] = []
        for info in infos:
            if info["name"].strip("/") != inner.strip("/"):
                child = folder + info["name"].rstrip("/").rpartition("/")[2]
                if info["type"] == "directory":
                    entries.append(child + "/")
                else:  # Some drivers list times in another form than `info` gives them in.
                    entries.append(_stat(child, info) if _version(info, _CONTENT_FIELDS) else child)
        return Page(sorted(entries, key=name_of))

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        with self._turn:
            data = self._fs.cat_file(self._inner(stat.path), start=start, end=stop) if stop else b""
        if self.stat(stat.path) != stat:
            raise changed()
        yield data

    def write(self, path: str, data: bytes) -> None:
        inner = self._inner(path)
        draft = f"{inner}.{uuid.uuid4().hex}.tmp"
        with self._turn:
            self._fs.makedirs(folder_of(inner), exist_ok=True)
            self._fs.pipe_file(draft, data)
            self._fs.mv(draft, inner)

    def judge(self, error: Exception) -> Verdict:
        for attribute in ("status", "status_code", "code"):
            status = getattr(error, attribute, None)
            if isinstance(status, int) and status >= 400:
                return judge_status(status)
        return super().judge(error)

    def _inner(self, path: str) -> str:
        inner: str = self._fs._strip_protocol(chain_head(path))
        return inner


def chain_head(path: str) -> str:
    """Returns the file's own name in a chained URL such as `zip://a.txt::s3://b/c.zip`."""
    scheme_end = path.find("://")
    link = path.find("::", scheme_end)
    return path if link < 0 else path[:link]


def _stat(path: str, info: Mapping[str, Any]) -> Stat:
    return Stat(path, int(info["size"]), _version(info, _CONTENT_FIELDS + _TIME_FIELDS))


def _version(info: Mapping[str, Any], fields: tuple[str, ...]) -> str | None:
    return next((str(info[f]).strip('"') for f in fields if info.get(f) is not None), None)
