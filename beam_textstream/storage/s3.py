"""Amazon S3 and its look-alikes, through boto3 set up from Beam's pipeline options."""

import functools
import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import boto3
import urllib3
from apache_beam.io.aws.clients import client_options
from apache_beam.options.pipeline_options import S3Options
from botocore import exceptions
from botocore.config import Config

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

# A time-out loses the chunk under way. But each chunk waits its turn for the interpreter, which
# is busy with lines, so a big range must come in big chunks to keep ahead.
_SMALLEST_CHUNK, _CHUNKS_PER_REQUEST = 64 * 1024, 4
_CONNECTION_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)


class S3Store(Store):
    is_flat = True

    def __init__(self, settings: Settings) -> None:
        options = current_pipeline_options()
        arguments = client_options.get_client_kwargs(options, S3Options)
        arguments["api_version"] = options.view_as(S3Options).s3_api_version
        environment = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        self._client = _shared_client(
            frozenset(arguments.items()),
            settings.threads,
            settings.timeout,
            environment,
            os.getpid(),
        )

    def stat(self, path: str) -> Stat:
        _, bucket, key = split_bucket(path)
        if not key or key.endswith("/"):
            raise IsADirectoryError(path)
        head = self._client.head_object(Bucket=bucket, Key=key)
        return Stat(path, head["ContentLength"], head["ETag"])

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        root, bucket, key = split_bucket(prefix)
        request = {"Bucket": bucket, "Prefix": key}
        if not deep:
            request["Delimiter"] = "/"
        if token:
            request["ContinuationToken"] = token
        page = self._client.list_objects_v2(**request)
        files = [Stat(root + o["Key"], o["Size"], o["ETag"]) for o in page.get("Contents", ())]
        return Page(files, page["NextContinuationToken"] if page["IsTruncated"] else None)

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        _, bucket, key = split_bucket(stat.path)
        request = {"Bucket": bucket, "Key": key, "IfMatch": stat.version}
        if stop - start < stat.size:  # An empty object refuses every range.
            request["Range"] = f"bytes={start}-{stop - 1}"
        response = self._client.get_object(**request)
        with closing(response["Body"]) as body:
            if response["ETag"].strip('"') != str(stat.version).strip('"'):
                raise changed()
            chunk_bytes = max(_SMALLEST_CHUNK, (stop - start) // _CHUNKS_PER_REQUEST)
            yield from iter(lambda: body.read(chunk_bytes), b"")

    def write(self, path: str, data: bytes) -> None:
        _, bucket, key = split_bucket(path)
        self._client.put_object(Bucket=bucket, Key=key, Body=data)

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, exceptions.ClientError):
            # S3 reports an idle connection with status 400.
            if error.response.get("Error", {}).get("Code") == "RequestTimeout":
                return Verdict.PASSING
            return judge_status(error.response["ResponseMetadata"]["HTTPStatusCode"])
        return Verdict.PASSING if isinstance(error, _CONNECTION_ERRORS) else super().judge(error)


@functools.lru_cache(maxsize=8)
def _shared_client(
    arguments: frozenset[tuple[str, Any]], threads: int, timeout: float, *_cache_key: object
) -> Any:
    config = Config(
        retries={"total_max_attempts": 1},
        max_pool_connections=threads,
        connect_timeout=timeout,
        read_timeout=timeout,
    )
    return boto3.session.Session().client("s3", config=config, **dict(arguments))
