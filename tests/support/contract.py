"""What every store must do. A subclass supplies a `store` fixture."""

import multiprocessing
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from beam_textstream import Bookmark, LineReader, ReadFromTextStream, StorageError, UnreadableError
from beam_textstream.counters import Counters
from beam_textstream.errors import Fault
from beam_textstream.options import Options
from beam_textstream.storage import client, pool, readahead
from beam_textstream.storage.store import Settings
from tests.support import pipelines
from tests.support.archives import KINDS
from tests.support.driver import drive, plan_tasks, run_restriction
from tests.support.oracle import naive_read
from tests.support.samples import COMPRESSORS, prose

TEXT = prose(3000)
gz = COMPRESSORS["gz"]


def names(bucket, pattern):
    with LineReader(bucket.url(pattern), **bucket.options) as reader:
        return [line.text for line in reader]


def new_storage(storage_options=None, max_retries=5):
    return client.Storage(Settings(storage_options, 4, 10.0), max_retries, Counters())


def rest_in_a_fork(reader):
    """Returns the lines that a forked child gets from `reader`."""
    forks = multiprocessing.get_context("fork")
    ours, theirs = forks.Pipe(duplex=False)
    child = forks.Process(target=lambda: theirs.send([line.text for line in reader]))
    child.start()
    try:
        theirs.close()
        assert ours.poll(30), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


def is_download(request):
    return request.method == "GET" and ".txt" in request.path.partition("?")[0]


def io_threads():
    return [thread for thread in threading.enumerate() if thread.name == pool.THREAD_NAME]


class StoreContract:
    @pytest.fixture
    def bucket(self, store):
        return store.fresh()

    @pytest.fixture
    def storage(self, bucket):
        return new_storage(**bucket.options)

    @pytest.fixture
    def writable(self, bucket):
        if bucket.root.startswith("http"):
            pytest.skip("HTTP is read-only")

    def test_patterns_and_folders(self, bucket):
        files = [
            "a.txt",
            "a1.txt",
            "a[1].txt",
            "b.log",
            "s/.h/e.txt",
            "s/_SUCCESS",
            "s/c.txt",
            "s/t/d.txt",
        ]
        bucket.put("s/", b"")
        for name in files:
            bucket.put(name, name)
        assert names(bucket, "*.txt") == ["a.txt", "a1.txt", "a[1].txt"]
        assert names(bucket, "a[1].txt") == ["a[1].txt"]
        assert names(bucket, "a[0-9].txt") == ["a1.txt"]
        assert names(bucket, "{b.log,a.txt,b*}") == ["a.txt", "b.log"]
        assert names(bucket, "*/*.txt") == ["s/c.txt"]
        assert names(bucket, "s/**/*.txt") == ["s/.h/e.txt", "s/c.txt", "s/t/d.txt"]
        assert names(bucket, "s") == names(bucket, "s/") == ["s/c.txt", "s/t/d.txt"]

    def test_awkward_names(self, bucket):
        files = ["50% a+b&c=d.txt", "é 한.txt"]
        for name in files:
            bucket.put(name, name)
        assert names(bucket, "*") == files

    @pytest.mark.parametrize("name", ["nope.txt", "nope*.txt", "nope/"])
    def test_no_match_is_an_error_that_names_the_source(self, bucket, name):
        with pytest.raises(UnreadableError) as raised:
            names(bucket, name)
        assert (raised.value.kind, raised.value.path) == ("missing", bucket.url(name))

    def test_an_empty_file_has_no_lines(self, bucket):
        assert drive(bucket.put("empty.txt", b""), **bucket.options).elements == []

    @pytest.mark.parametrize("compress", [bytes, gz], ids=["plain", "gzip"])
    def test_ranges_and_splits(self, bucket, compress):
        url = bucket.put("f.txt", compress(TEXT.encode()))
        result = drive(url, desired_bundle_size=60_000, seed=2, block=30_000, **bucket.options)
        assert result.positions == naive_read(TEXT)
        assert result.cuts

    @pytest.mark.parametrize("kind", KINDS)
    def test_members(self, bucket, kind):
        members = [("a.txt", TEXT.encode()), ("b.log", b"b\n"), ("in/c.txt.gz", gz(b"c\n"))]
        url = bucket.put("archive", KINDS[kind](members))
        options = {"members": "**/*.txt*", "desired_bundle_size": 60_000, **bucket.options}
        result = drive(url, seed=2, block=30_000, **options)
        found = defaultdict(list)
        for key, line in result.elements:
            found[key.removeprefix(url)].append((line.text, line.offset, line.line_number))
        assert found == {"!/a.txt": naive_read(TEXT), "!/in/c.txt.gz": naive_read("c\n")}

    def test_files_are_chosen_and_described(self, bucket):
        for name in ("day=1/a.txt", "day=1/b.tmp", "old/c.txt"):
            bucket.put(name, "text\n")
        read = partial(drive, bucket.url("**"), exclude=["*.tmp", "old"], **bucket.options)
        ((key, line),) = read(modified_after="2020-01-01T00:00Z", file_metadata=True).elements
        assert key == bucket.url("day=1/a.txt")
        assert (line.metadata["day"], line.metadata["size"]) == ("1", 5)
        assert read(modified_before="2020-01-01T00:00Z").elements == []

    def test_a_bookmark_gives_only_what_is_new(self, bucket, writable):
        bookmark = Bookmark(bucket.url("state"), **bucket.options)

        def run():
            positions = drive(bucket.url("logs/*"), bookmark=bookmark, **bucket.options).positions
            bookmark.commit()
            return sorted(positions)

        bucket.put("logs/a", "one\n")
        assert [run(), run()] == [naive_read("one\n"), []]
        bucket.put("logs/a", "one\ntwo\n")
        bucket.put("logs/b", "new\n")
        assert run() == naive_read("new\n") + naive_read("one\ntwo\n")[1:]

    def test_in_a_pipeline(self, bucket):
        bucket.put("f.txt", TEXT)
        read = ReadFromTextStream(bucket.url("*"), desired_bundle_size=90_000, **bucket.options)
        assert pipelines.positions(pipelines.collect(read)) == naive_read(TEXT)

    def test_content_encoding_is_not_applied_twice_or_to_a_range(self, bucket):
        url = bucket.put("f.txt", gz(TEXT.encode()), encoding="gzip")
        result = drive(url, desired_bundle_size=20_000, **bucket.options)
        assert result.positions == naive_read(TEXT)

    @pytest.mark.parametrize("new", ["x\ny\nz\nw\n", "a\nb\nx\nd\ne\n", "a\n"])
    @pytest.mark.parametrize("bundle", [4, 10**6], ids=["ranges", "whole"])
    def test_a_replaced_file_is_changed(self, bucket, new, bundle):
        url = bucket.put("f.txt", "a\nb\nc\nd\n")
        options = Options(desired_bundle_size=bundle, dead_letters=True, **bucket.options)
        tasks = plan_tasks(url, options)
        bucket.put("f.txt", new)
        outputs, _ = run_restriction(tasks[-1], tasks[-1].whole(), options)
        assert [output.value.kind for output in outputs] == ["changed"]

    def test_it_tells_when_a_file_was_modified(self, bucket, storage):
        stat = storage.stat(bucket.put("f.txt", "a\n"))
        assert stat.modified == pytest.approx(time.time(), abs=600)
        (entry,) = storage.list(bucket.url(), False, None).entries
        assert entry == stat.path or entry.modified == pytest.approx(stat.modified, abs=1)

    def test_create_writes_only_where_there_is_no_file(self, bucket, storage, writable):
        url = bucket.url("new/f.txt")
        assert [storage.create(url, data) for data in (b"a", b"b", b"a")] == [True, False, False]
        assert names(bucket, "new/*") == ["a"]

    def test_delete_is_silent_if_the_file_is_gone(self, bucket, storage, writable):
        url = bucket.put("f.txt", "a")
        storage.delete(url)
        storage.delete(url)
        with pytest.raises(Fault, match="no such file"):
            storage.stat(url)

    def test_it_can_hold_an_index(self, bucket, put, writable):
        options = {
            "index_dir": bucket.url("index"),
            "desired_bundle_size": 50_000,
            **bucket.options,
        }
        path = put("f.txt", TEXT)
        assert [drive(path, **options).counts["surveys"] for _ in range(2)] == [1, 0]


class GrowthContract:
    """For stores whose files can be appended to. It is mixed into a `StoreContract`."""

    @pytest.mark.parametrize("size", [0, 10, 65_537, len(TEXT)])
    def test_a_file_that_has_grown_is_read_as_it_was(self, bucket, storage, size):
        data = TEXT.encode()[:size]
        stat = storage.stat(bucket.add_to("f.txt", data))
        assert storage.grown(stat) is None
        bucket.add_to("f.txt", b"more\n")
        assert storage.read(stat, size // 2, size) == data[size // 2 :]
        longer = storage.grown(stat)
        bucket.add_to("f.txt", b"yet more\n")
        assert storage.read(longer, size, longer.size) == b"more\n"

    def test_a_listed_file_may_grow_too(self, bucket, monkeypatch):
        monkeypatch.setattr(readahead, "FETCH_BYTES", 80_000)
        monkeypatch.setattr(readahead, "BUDGET_BYTES", 1)
        monkeypatch.setattr(readahead, "LOCAL_READ_BYTES", 80_000)
        bucket.add_to("f.txt", TEXT.encode() * 3)
        with LineReader(bucket.url("*"), **bucket.options) as reader:
            first = next(reader)
            bucket.add_to("f.txt", b"more\n")
            assert [line.text for line in (first, *reader)] == TEXT.splitlines() * 3

    @pytest.mark.parametrize("size", [10, len(TEXT)])
    @pytest.mark.parametrize(
        "rewrite",
        [
            lambda data: b"#" + data[1:] + b"more",
            lambda data: data[:-1] + b"#more",
            lambda data: data[:-1] + b"#",
            lambda data: data[:-1],
            lambda data: b"",
        ],
        ids=["first byte", "last byte", "same size", "cut short", "emptied"],
    )
    def test_a_rewritten_file_is_changed(self, bucket, storage, size, rewrite):
        data = TEXT.encode()[:size]
        stat = storage.stat(bucket.add_to("f.txt", data))
        bucket.put("f.txt", rewrite(data))
        for request in (lambda: storage.read(stat, 2, 5), lambda: storage.grown(stat)):
            with pytest.raises(Fault) as raised:
                request()
            assert raised.value.kind == "changed"


class RemoteContract(StoreContract):
    """For stores behind the proxy."""

    lists_sizes = True

    @pytest.fixture
    def small_files(self, bucket):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: bucket.put(f"{n:03}.txt", f"{n}\n"), range(40)))
        return [str(n) for n in range(40)]

    def test_a_small_object_costs_one_request(self, bucket, small_files):
        assert names(bucket, "0*.txt") == small_files
        each = 1 if self.lists_sizes else 2
        assert len(bucket.proxy.requests) <= each * len(small_files) + 3

    @pytest.mark.parametrize("is_listed", [True, False])
    def test_reads_overlap_up_to_io_threads(self, bucket, small_files, monkeypatch, is_listed):
        monkeypatch.setattr(bucket.proxy, "delay", 0.05)
        source = bucket.url("*") if is_listed else [bucket.url(f"{n:03}.txt") for n in range(40)]
        assert drive(source, io_threads=8, **bucket.options).texts == small_files
        assert 3 <= bucket.proxy.most_in_flight <= 8
        assert io_threads() == []

    def test_read_ahead_is_bounded_and_closing_cancels_it(self, bucket, monkeypatch):
        monkeypatch.setattr(readahead, "FETCH_BYTES", 8000)
        monkeypatch.setattr(readahead, "BUDGET_BYTES", 16000)
        with LineReader(bucket.put("f.txt", TEXT * 3), **bucket.options) as reader:
            next(reader)
        assert io_threads() == []
        assert bucket.proxy.bytes_sent < len(TEXT)

    def test_a_file_that_cannot_grow_costs_no_request_to_tell(self, bucket, storage):
        if not self.lists_sizes:
            pytest.skip("any file may grow")
        assert storage.grown(storage.stat(bucket.put("f.txt", TEXT))) is None
        assert len(bucket.proxy.requests) == 1

    def test_a_forked_child_and_its_parent_both_get_the_rest(
        self, bucket, small_files, monkeypatch
    ):
        monkeypatch.setattr(bucket.proxy, "delay", 0.01)
        with LineReader(bucket.url("*"), io_threads=2, **bucket.options) as reader:
            next(reader)
            assert rest_in_a_fork(reader) == small_files[1:]
            assert [line.text for line in reader] == small_files[1:]

    @pytest.mark.parametrize("is_taken", [False, True])
    def test_create_is_right_when_an_answer_is_lost(self, bucket, storage, writable, is_taken):
        storage.create(bucket.url("other"), b"")  # The next request reuses the connection.
        if is_taken:
            bucket.put("f.txt", "theirs")
        faults = ["lose"]
        bucket.proxy.fault = lambda _: faults.pop() if faults else None
        assert storage.create(bucket.url("f.txt"), b"ours") is not is_taken
        assert names(bucket, "f.txt") == ["theirs" if is_taken else "ours"]

    @pytest.mark.parametrize(("asked", "seconds"), [("20", 20), ("9999", 120), ("soon", 0)])
    def test_retry_after_is_obeyed_up_to_a_limit(self, bucket, storage, asked, seconds):
        stat = storage.stat(bucket.put("f.txt", "a\n"))
        faults, waits, cancel = [(429, b"", [("Retry-After", asked)])], [], threading.Event()
        bucket.proxy.fault = lambda _: faults.pop() if faults else None
        cancel.wait = waits.append
        assert storage.read_chunks(stat, 0, 2, cancel) == [b"a\n"]
        assert waits == [pytest.approx(seconds, abs=0.3)]

    @pytest.mark.parametrize(("line_numbers", "passes"), [(False, 1), (True, 2)])
    def test_bytes_fetched(self, bucket, line_numbers, passes):
        data = TEXT.encode() * 8
        url = bucket.put("f.txt", data)
        drive(url, line_numbers=line_numbers, desired_bundle_size=len(data) // 8, **bucket.options)
        assert passes <= bucket.proxy.bytes_sent / len(data) <= passes + 0.1

    @pytest.mark.parametrize("fault", ["drop", "stall"])
    def test_a_broken_body_resumes_at_the_byte(self, bucket, fault):
        data = TEXT.encode()
        url = bucket.put("f.txt", data)
        # Longer than a garbage collection, in which a client may time out with bytes at hand.
        options = Options(request_timeout=3, output="text", **bucket.options)
        (task,) = plan_tasks(url, options)
        bucket.proxy.reset()
        faults = [fault]
        bucket.proxy.fault = lambda request: (
            faults.pop() if faults and is_download(request) else None
        )
        assert run_restriction(task, task.whole(), options)[0] == TEXT.splitlines()
        resumed = [r.range for r in bucket.proxy.requests if is_download(r) and r.range][-1]
        assert self.resumes_at(
            fault, len(data) // 2, int(resumed.removeprefix("bytes=").split("-")[0])
        )

    def resumes_at(self, fault, delivered, asked):
        """A client library may lose what it had buffered."""
        return delivered - 65536 <= asked <= delivered

    @pytest.mark.parametrize("fault", [429, 500, 503, "reset"])
    def test_a_passing_fault_is_no_failure(self, bucket, fault):
        bucket.put("f.txt", "a\n")
        bucket.proxy.fault = lambda _: fault if len(bucket.proxy.requests) % 3 else None
        result = drive(bucket.url("*"), dead_letters=True, **bucket.options)
        assert (result.texts, result.failures) == (["a"], [])
        assert result.counts["retries"] >= 2

    def test_a_lasting_fault_fails_the_bundle_after_exactly_the_retries_asked_for(self, bucket):
        options = Options(max_retries=2, dead_letters=True, **bucket.options)
        (task,) = plan_tasks(bucket.put("f.txt", "a\n"), options)
        bucket.proxy.reset()
        bucket.proxy.fault = lambda _: 503
        with pytest.raises(StorageError, match=r"f\.txt: gave up after 3 attempts"):
            run_restriction(task, task.whole(), options)
        assert sum(map(is_download, bucket.proxy.requests)) == 3

    @pytest.mark.parametrize(("status", "kind"), [(404, "missing"), (403, "denied")])
    def test_a_refusal_is_not_retried(self, bucket, status, kind):
        options = Options(dead_letters=True, **bucket.options)
        (task,) = plan_tasks([bucket.put("a.txt", "a\n"), bucket.put("b.txt", "b\n")], options)
        bucket.proxy.reset()
        bucket.proxy.fault = lambda request: status if "a.txt" in request.path else None
        (failure, (_, line)), _ = run_restriction(task, task.whole(), options)
        assert (failure.value.kind, line.text) == (kind, "b")
        assert sum("a.txt" in request.path for request in bucket.proxy.requests) == 1

    def test_a_denied_listing_is_not_an_empty_match(self, bucket):
        bucket.proxy.fault = lambda _: 403
        sources = [bucket.url("*"), bucket.url("f.txt")]
        result = drive(sources, dead_letters=True, allow_empty_match=True, **bucket.options)
        assert [failure.kind for failure in result.failures] == ["denied", "denied"]

    def test_a_storm_of_faults(self, bucket, small_files):
        bucket.put("big.txt", TEXT)
        bucket.put("big.txt.gz", gz(TEXT.encode()))
        options = {"desired_bundle_size": 70_000, "dead_letters": True, **bucket.options}
        calm = drive(bucket.url("*"), **options)
        chance = random.Random(7)
        faults = [429, 503, "drop", "reset"]
        bucket.proxy.fault = lambda _: chance.choice(faults) if chance.random() < 0.2 else None
        stormy = drive(bucket.url("*"), seed=7, split_rate=0.05, max_retries=12, **options)
        assert len(calm.elements) == 2 * 3000 + len(small_files)
        assert (stormy.elements, stormy.failures) == (calm.elements, [])
        assert stormy.counts["retries"] >= 5


class PagedContract(RemoteContract):
    def test_a_listing_of_several_pages(self, bucket):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: bucket.put(f"p{n:04}", b""), range(1010)))
        tasks = plan_tasks(bucket.url("p*"), Options(**bucket.options))
        found = [part.file.path for task in tasks for part in task.ranges]
        assert found == [bucket.url(f"p{n:04}") for n in range(1010)]
        listings = [request.path for request in bucket.proxy.requests if "prefix=" in request.path]
        assert listings
        assert all(f"{bucket.folder}p" in path.replace("%2F", "/") for path in listings)
