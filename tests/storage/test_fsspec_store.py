"""Archives, chained URLs, and the ways of other projects' drivers."""

import ftplib
import gzip
import io
import random
import tarfile
import zipfile
from datetime import UTC, datetime

import aiohttp
import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from beam_textstream import LineReader, StorageError
from tests.support.contract import TEXT, new_storage
from tests.support.driver import drive
from tests.support.web import FileServer, Proxy

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def proxy():
    with FileServer() as server, Proxy(server.server_port) as proxy:
        server.files.update({"a.txt": b"a\n", "a.zip": zipped({"a.txt": "a\n"})})
        yield proxy


@pytest.fixture
def driver():
    """A driver for `test://` that a test may alter."""

    class Driver(MemoryFileSystem):
        protocol, store, pseudo_dirs, fields = "test", {}, [""], {}

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("test://"))

        def info(self, path):
            return {**super().info(path), **self.fields}

    fsspec.register_implementation("test", Driver, clobber=True)
    Driver().pipe_file("f", b"a\n")
    return Driver


def test_a_chained_url_reads_inside_an_archive(put):
    path = put("texts.zip", zipped({"d/a.txt": "a\n", "d/b.txt": "b\n"}))
    assert [line[:2] for line in LineReader(f"zip://d/*.txt::{path}")] == [
        ("a", f"zip://d/a.txt::{path}"),
        ("b", f"zip://d/b.txt::{path}"),
    ]


def test_a_driver_that_shares_one_handle_is_not_read_from_two_threads(put):
    texts = {f"d/{number}.txt": f"{number} ".encode() * 400_000 for number in range(8)}
    reader = LineReader(f"tar://d/*.txt::{put('a.tar.gz', tarred(texts))}", encoding=None)
    assert [line.text for line in reader] == list(texts.values())


@pytest.mark.parametrize("member", ["x.csv", "*.csv"])
@pytest.mark.parametrize(
    ("scheme", "name", "pack"), [("zip", "a.zip", zipped), ("tar", "a.tar.gz", tarred)]
)
def test_a_damaged_archive_is_one_corrupt_failure(put, member, scheme, name, pack):
    whole = pack({"x.csv": random.Random(1).randbytes(50_000)})
    url = f"{scheme}://{member}::{put(name, whole[: len(whole) // 2])}"
    assert [failure.kind for failure in drive(url, dead_letters=True).failures] == ["corrupt"]


@pytest.mark.parametrize("pattern", ["*.zip", "?.zip", "[ab].zip", "{a,b}.zip"])
def test_a_pattern_of_archives_is_refused(put, tmp_path, pattern):
    put("a.zip", zipped({"x.csv": "a\n"}))
    with pytest.raises(StorageError, match="only the part before :: can be a pattern"):
        drive(f"zip://*.csv::{tmp_path}/{pattern}", allow_empty_match=True)


@pytest.mark.parametrize("fault", [503, "reset"])
@pytest.mark.parametrize("url", ["simplecache::{}/a.txt", "zip://a.txt::{}/a.zip"])
@pytest.mark.parametrize("first", range(6))
def test_an_outage_behind_a_chained_url_is_retried_whenever_it_starts(proxy, url, fault, first):
    proxy.fault = lambda _: fault if first < len(proxy.requests) <= first + 4 else None
    result = drive(url.format(proxy.url), dead_letters=True, allow_empty_match=True)
    assert (result.texts, result.failures) == (["a"], [])


@pytest.mark.parametrize("url", ["simplecache::{}/a.txt", "zip://a.txt::{}/a.zip"])
def test_a_lasting_outage_is_not_a_missing_file(proxy, url):
    proxy.fault = lambda _: 503
    with pytest.raises(StorageError, match="gave up"):
        drive(url.format(proxy.url), dead_letters=True, allow_empty_match=True)


@pytest.mark.parametrize(
    "fault",
    [
        aiohttp.ServerDisconnectedError(),
        aiohttp.ClientPayloadError(),
        ftplib.error_temp("421 Too many users"),
    ],
    ids=repr,
)
def test_a_passing_fault_of_a_drivers_own_type_is_retried(driver, fault):
    faults = [fault]

    def cat_file(self, path, start, end):
        if faults:
            raise faults.pop()
        return self.store[path].getvalue()[start:end]

    driver.cat_file = cat_file
    result = drive("test://f")
    assert (result.texts, result.counts["retries"]) == (["a"], 1)


def test_an_object_that_is_inflated_en_route_is_read_whole(driver):
    driver().pipe_file("f", gzip.compress(TEXT.encode()))
    driver.fields = {"generation": 1, "contentEncoding": "gzip"}
    driver.cat_file = lambda self, path, start, end: gzip.decompress(
        self.store[path].getvalue()[start:end]
    )
    assert drive("test://f", desired_bundle_size=5000).texts == TEXT.splitlines()


@pytest.mark.parametrize(
    "fields",
    [
        {"mtime": NOON.timestamp()},
        {"LastModified": NOON},
        {"modificationTime": int(NOON.timestamp()) * 1000},
        {"modify": "20260304120000.000"},
        {"updated": "2026-03-04T12:00:00.000Z"},
        {"date_time": (2026, 3, 4, 12, 0, 0), "created": None},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_each_drivers_form_of_time_is_understood(driver, fields):
    driver.fields = fields
    assert new_storage().stat("test://f").modified == NOON.timestamp()
