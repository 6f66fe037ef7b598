"""Azure Blob Storage, on the client that adlfs builds from `storage_options`.

Going through adlfs itself would cost a second request for every read, to check the version.
"""

from collections.abc import Iterator
from typing import Any

import aiohttp
from azure.core import MatchConditions
from azure.core.exceptions import AzureError, HttpResponseError
from fsspec.asyn import sync

from beam_textstream.storage.fsspec_store import FsspecStore
from beam_textstream.storage.store import (
    Page,
    Settings,
    Stat,
    Verdict,
    judge_status,
    split_bucket,
)


class AzureStore(FsspecStore):
    is_flat = True

    def __init__(self, path: str, settings: Settings) -> None:
        super().__init__(path, settings)
        self._one_attempt = {
            "retry_total": 0,
            "connection_timeout": settings.timeout,
            "read_timeout": settings.timeout,
        }

    def stat(self, path: str) -> Stat:
        if not split_bucket(path)[2] or path.endswith("/"):
            raise IsADirectoryError(path)
        properties = sync(self._fs.loop, self._blob(path).get_blob_properties, **self._one_attempt)
        if _is_folder(properties):
            raise IsADirectoryError(path)
        return _stat(path, properties)

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        page: Page = sync(self._fs.loop, self._list, prefix, deep, token)
        return page

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        yield sync(self._fs.loop, self._download, stat, start, stop)

    def write(self, path: str, data: bytes) -> None:
        upload = self._blob(path).upload_blob
        sync(self._fs.loop, upload, data, overwrite=True, **self._one_attempt)

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, HttpResponseError) and (error.status_code or 0) >= 400:
            return judge_status(error.status_code or 0)
        is_connection = isinstance(error, AzureError | aiohttp.ClientError)
        return Verdict.PASSING if is_connection else super().judge(error)

    async def _list(self, prefix: str, deep: bool, token: str | None) -> Page:
        root, _, key = split_bucket(prefix)
        container = self._container(prefix)
        lister = container.list_blobs if deep else container.walk_blobs
        pages = lister(key, include=["metadata"], **self._one_attempt).by_page(token)
        files = [
            _stat(root + blob.name, blob)
            async for blob in await anext(pages)
            if not blob.name.endswith("/") and not _is_folder(blob)
        ]
        return Page(files, pages.continuation_token)

    async def _download(self, stat: Stat, start: int, stop: int) -> bytes:
        download = await self._blob(stat.path).download_blob(
            **({"offset": start, "length": stop - start} if stop else {}),
            etag=f'"{stat.version}"',
            match_condition=MatchConditions.IfNotModified,
            decompress=False,
            **self._one_attempt,
        )
        data: bytes = await download.readall()
        return data

    def _container(self, path: str) -> Any:
        container = split_bucket(path)[1].partition("@")[0]
        return self._fs.service_client.get_container_client(container)

    def _blob(self, path: str) -> Any:
        return self._container(path).get_blob_client(split_bucket(path)[2])


def _stat(path: str, properties: Any) -> Stat:
    return Stat(path, properties.size, properties.etag.strip('"'))


def _is_folder(properties: Any) -> bool:
    markers = (properties.metadata or {}).items()
    return any(k.lower() in ("hdi_isfolder", "is_directory") and v == "true" for k, v in markers)
