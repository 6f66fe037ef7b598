"""Google Cloud Storage, through the client that Beam builds from its pipeline options."""

import functools
import http.client
import io
import os
from collections.abc import Iterator
from typing import Any

import urllib3
from apache_beam.io.gcp import gcsio
from apache_beam.options.pipeline_options import GoogleCloudOptions
from google.api_core.exceptions import GoogleAPICallError
from google.auth.exceptions import TransportError
from requests.adapters import HTTPAdapter

from beam_textstream.storage.beam_options import current_pipeline_options
from beam_textstream.storage.store import (
    Page,
    Settings,
    Stat,
    Store,
    Verdict,
    changed,
    judge_status,
    split_bucket,
)

_LISTED_FIELDS = "items(name,size,generation,crc32c),nextPageToken"
_CONNECTION_ERRORS = (TransportError, http.client.HTTPException, urllib3.exceptions.HTTPError)


class GcsStore(Store):
    is_flat = True

    def __init__(self, settings: Settings) -> None:
        project = current_pipeline_options().view_as(GoogleCloudOptions).project
        emulator = os.environ.get("STORAGE_EMULATOR_HOST")
        self._client = _shared_client(emulator, settings.threads, project, os.getpid())
        self._one_attempt = {"retry": None, "timeout": settings.timeout}

    def stat(self, path: str) -> Stat:
        if not split_bucket(path)[2] or path.endswith("/"):
            raise IsADirectoryError(path)
        blob = self._blob(path)
        blob.reload(**self._one_attempt)
        return _stat(path, blob)

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        root, bucket, key = split_bucket(prefix)
        listing = self._client.list_blobs(
            bucket,
            prefix=key,
            delimiter=None if deep else "/",
            page_token=token,
            fields=_LISTED_FIELDS,
            **self._one_attempt,
        )
        files = sorted(_stat(root + blob.name, blob) for blob in next(listing.pages))
        return Page(files, listing.next_page_token)

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        generation, _, checksum = str(stat.version).partition(" ")
        span = {"start": start, "end": stop - 1} if stop - start < stat.size else {}
        blob, body = self._blob(stat.path), io.BytesIO()
        try:
            # A raw download is never transcoded, so ranges and sizes are those that are stored.
            blob.download_to_file(
                body,
                raw_download=True,
                if_generation_match=int(generation),
                checksum=None,
                **span,
                **self._one_attempt,
            )
        except Exception:
            if body.tell():
                yield body.getvalue()
            raise
        # Emulators ignore the precondition, and some do not even name the generation.
        if blob.generation is not None:
            is_same = str(blob.generation) == generation
        else:
            is_same = blob.crc32c == checksum or self.stat(stat.path).version == stat.version
        if not is_same:
            raise changed()
        yield body.getvalue()

    def write(self, path: str, data: bytes) -> None:
        self._blob(path).upload_from_string(data, "application/octet-stream", **self._one_attempt)

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, GoogleAPICallError) and error.code:
            return judge_status(error.code)
        return Verdict.PASSING if isinstance(error, _CONNECTION_ERRORS) else super().judge(error)

    def _blob(self, path: str) -> Any:
        _, bucket, key = split_bucket(path)
        return self._client.bucket(bucket).blob(key)


def _stat(path: str, blob: Any) -> Stat:
    return Stat(path, blob.size, f"{blob.generation} {blob.crc32c}")


@functools.lru_cache(maxsize=8)
def _shared_client(emulator: str | None, threads: int, *_cache_key: object) -> Any:
    client = gcsio.create_storage_client(current_pipeline_options(), use_credentials=not emulator)
    # The library keeps ten connections and has no setting for more.
    if not getattr(client._http, "is_mtls", False):
        for scheme in ("http://", "https://"):
            client._http.mount(scheme, HTTPAdapter(pool_maxsize=threads))
    return client
