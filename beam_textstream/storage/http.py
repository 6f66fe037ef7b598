"""HTTP and HTTPS, on fsspec's session, so that `storage_options` mean what they do there."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import aiohttp
import fsspec
from fsspec.asyn import sync

from beam_textstream.errors import StorageError
from beam_textstream.storage.store import (
    Page,
    Settings,
    Stat,
    Store,
    Verdict,
    changed,
    folder_of,
    judge_status,
)

_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_LINK = re.compile(r"""<a\s[^>]*?href=["']([^"']+)""", re.IGNORECASE)
_ETAG, _MODIFIED = "ETag", "Last-Modified"


class HttpStore(Store):
    def __init__(self, settings: Settings) -> None:
        self._fs = fsspec.filesystem("http", **(settings.storage_options or {}))
        self._timeout = aiohttp.ClientTimeout(
            sock_connect=settings.timeout, sock_read=settings.timeout
        )

    def split_name(self, path: str) -> tuple[str, str]:
        name, mark, query = path.partition("?")
        return name, mark + query

    def stat(self, path: str) -> Stat:
        # Not HEAD: a signed URL is good only for GET, and only a range shows that ranges work.
        with self._get(path, {"Range": "bytes=0-0"}) as response:
            if response.status == 416:
                return Stat(path, 0, _version(response), seekable=False)
            response.raise_for_status()
            if _is_index_page(response):
                raise IsADirectoryError(path)
            if span := _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", "")):
                self._read_chunk(response)  # So that the connection can be used again.
                return Stat(path, int(span[2]), _version(response))
            size = response.content_length if response.status == 200 else None
            return Stat(path, size or 0, _version(response), seekable=False)

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        """Follows the links on the folder's index page."""
        name, query = self.split_name(prefix)
        folder = folder_of(name)
        with self._get(folder + query, {}) as response:
            response.raise_for_status()
            page = sync(self._fs.loop, response.read) if _is_index_page(response) else b""
        links = (html.unescape(link) for link in _LINK.findall(page.decode(errors="replace")))
        children = (_child(folder, link) for link in links)
        return Page(sorted({folder + child for child in children if child}))

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        headers = {"Range": f"bytes={start}-{stop - 1}"} if stat.seekable else {}
        field, _, value = (stat.version or "").partition(" ")
        if field == _ETAG and value.startswith('"'):  # A weak ETag never passes If-Match.
            headers["If-Match"] = value
        with self._get(stat.path, headers) as response:
            response.raise_for_status()
            if response.headers.get(field, value) != value:
                raise changed()
            if stat.seekable:
                _check_range(response, stat, start, stop)
            elif stat.size and response.content_length not in (None, stat.size):
                raise changed()
            yield from iter(lambda: self._read_chunk(response), b"")

    def write(self, path: str, data: bytes) -> None:
        raise StorageError("an HTTP URL cannot be written to; choose another index_dir")

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, aiohttp.ClientResponseError):
            return judge_status(error.status)
        if isinstance(error, aiohttp.InvalidURL | aiohttp.ClientConnectorCertificateError):
            return Verdict.FATAL
        return Verdict.PASSING if isinstance(error, aiohttp.ClientError) else super().judge(error)

    @contextmanager
    def _get(self, url: str, headers: dict[str, str]) -> Iterator[Any]:
        response = sync(self._fs.loop, self._request, url, headers)
        try:
            yield response
        finally:
            self._fs.loop.call_soon_threadsafe(response.release)

    async def _request(self, url: str, headers: dict[str, str]) -> Any:
        session = await self._fs.set_session()
        arguments = {"timeout": self._timeout, **self._fs.kwargs}
        # Offsets are those of the stored bytes, so nothing may be compressed or inflated en route.
        headers = {**arguments.pop("headers", {}), "Accept-Encoding": "identity", **headers}
        return await session.get(
            self._fs.encode_url(url), headers=headers, auto_decompress=False, **arguments
        )

    def _read_chunk(self, response: Any) -> bytes:
        chunk: bytes = sync(self._fs.loop, _next_chunk, response.content)
        return chunk


async def _next_chunk(body: Any) -> Any:
    try:
        return await body.readany()
    except aiohttp.ClientError:
        # aiohttp raises ahead of the bytes that did arrive, and has no public way to them.
        with suppress(Exception):
            if arrived := body._read_nowait(-1):
                return arrived
        raise


def _version(response: Any) -> str | None:
    fields = (name for name in (_ETAG, _MODIFIED) if name in response.headers)
    return next((f"{name} {response.headers[name]}" for name in fields), None)


def _is_index_page(response: Any) -> bool:
    return bool(response.url.path.endswith("/") and response.content_type == "text/html")


def _child(folder: str, link: str) -> str | None:
    """Returns the name that a link has in a folder, if it points directly into it."""
    base, target = urlsplit(folder), urlsplit(urljoin(folder, link))
    if target.hostname != base.hostname or target.port != base.port or target.query:
        return None
    inside, name = unquote(base.path), unquote(target.path)
    if not name.startswith(inside) or "/" in name[len(inside) : -1]:
        return None
    # Patterns match the name as people write it. Only what would break the URL stays quoted.
    return re.sub("[%?#]", lambda special: quote(special[0]), name[len(inside) :])


def _check_range(response: Any, stat: Stat, start: int, stop: int) -> None:
    span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if (int(span[2]) if span else response.content_length) not in (stat.size, None):
        raise changed()
    if (int(span[1]) != start) if span else (stop - start < stat.size):
        raise OSError("the server did not send the range that was asked for")
