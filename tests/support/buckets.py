"""Each kind of store behind the proxy, with a way to put files in it that bypasses the proxy."""

import contextlib
import dataclasses
import os
import time
import uuid
from collections.abc import Callable
from unittest import mock

import boto3
import fsspec

from tests.support import servers
from tests.support.web import FileServer, Proxy

NAME = "bucket"


@dataclasses.dataclass
class Bucket:
    root: str
    upload: Callable
    proxy: Proxy | None = None
    options: dict = dataclasses.field(default_factory=dict)
    append: Callable | None = None  # Takes a name and bytes, and makes the file if need be.
    folder: str = ""

    def url(self, name=""):
        return f"{self.root}/{self.folder}{name}"

    def put(self, name, data, **how):
        self.upload(self.folder + name, data.encode() if isinstance(data, str) else data, **how)
        return self.url(name)

    def add_to(self, name, data):
        self.append(self.folder + name, data)
        return self.url(name)

    def fresh(self):
        if self.proxy:
            self.proxy.reset()
        return dataclasses.replace(self, folder=f"{uuid.uuid4().hex}/")


@contextlib.contextmanager
def s3(server=servers.moto, proxy=Proxy):
    with server() as port, proxy(port) as front:
        client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        for _ in range(100):  # MinIO listens a moment before it serves.
            with contextlib.suppress(client.exceptions.ClientError):
                client.create_bucket(Bucket=NAME)
                break
            time.sleep(0.1)

        def upload(name, data, encoding=None):
            how = {"ContentEncoding": encoding} if encoding else {}
            client.put_object(Bucket=NAME, Key=name, Body=data, **how)

        with mock.patch.dict(os.environ, AWS_ENDPOINT_URL=front.url):
            yield Bucket(f"s3://{NAME}", upload, front)


@contextlib.contextmanager
def gcs(server=servers.gcs_emulator, proxy=Proxy):
    from google.cloud import storage

    with server() as port, proxy(port) as front:
        with mock.patch.dict(os.environ, STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{port}"):
            bucket = storage.Client(project="test").create_bucket(NAME)

        def upload(name, data, encoding=None):
            blob = bucket.blob(name)
            blob.content_encoding = encoding
            blob.upload_from_string(data)

        with mock.patch.dict(os.environ, STORAGE_EMULATOR_HOST=front.url):
            yield Bucket(f"gs://{NAME}", upload, front)


@contextlib.contextmanager
def azure():
    from azure.storage.blob import BlobServiceClient, ContentSettings

    def connection(url):
        account = f"AccountName={servers.AZURE_ACCOUNT};AccountKey={servers.AZURE_KEY}"
        return f"DefaultEndpointsProtocol=http;{account};BlobEndpoint={url}/{servers.AZURE_ACCOUNT}"

    with servers.azurite() as port, Proxy(port) as front:
        service = BlobServiceClient.from_connection_string(connection(f"http://127.0.0.1:{port}"))
        container = service.create_container(NAME)

        def upload(name, data, encoding=None):
            settings = ContentSettings(content_encoding=encoding)
            container.upload_blob(name, data, overwrite=True, content_settings=settings)

        def append(name, data):
            blob = container.get_blob_client(name)
            if not blob.exists():
                blob.create_append_blob()
            if data:
                blob.append_block(data)

        options = {"storage_options": {"connection_string": connection(front.url)}}
        yield Bucket(f"az://{NAME}", upload, front, options, append)


@contextlib.contextmanager
def http():
    with FileServer() as server, Proxy(server.server_port) as front:

        def upload(name, data, encoding=None):
            server.files[name] = data
            server.headers = {"Content-Encoding": encoding} if encoding else {}

        def append(name, data):
            server.files[name] = server.files.get(name, b"") + data

        yield Bucket(front.url, upload, front, append=append)


@contextlib.contextmanager
def through_fsspec(root):
    def upload(name, data, encoding=None):
        file_system, path = fsspec.core.url_to_fs(f"{root}/{name}")
        file_system.makedirs(path.rpartition("/")[0], exist_ok=True)
        if not name.endswith("/"):
            time.sleep(0.005)  # Longer than a tick of the clock that dates files.
            file_system.pipe_file(path, data)

    def append(name, data):
        file_system, path = fsspec.core.url_to_fs(f"{root}/{name}")
        file_system.makedirs(path.rpartition("/")[0], exist_ok=True)
        with file_system.open(path, "ab" if file_system.exists(path) else "wb") as file:
            file.write(data)

    yield Bucket(root, upload, append=append)
