"""The shuffled order: fixed by its seed, well mixed, and held in bounded memory."""

import gzip
import shutil
import tracemalloc
from collections import deque

import pytest

from beam_textstream import LineReader
from beam_textstream.line_reader.permutations import permutation
from beam_textstream.storage import readahead
from beam_textstream.storage.local import LocalStore
from tests.line_reader.support import in_hops, loaded, numbered, stopped, texts
from tests.support.web import FileServer, Proxy

SMALL = {"shuffle": 3, "shuffle_bytes": 100_000}


@pytest.fixture
def corpus(put, tmp_path):
    put("d/big", numbered("big", 6000))
    put("d/packed.gz", gzip.compress(numbered("packed", 1000).encode(), compresslevel=0))
    for number in range(40):
        put(f"d/{number}", numbered(number, 30))
    return tmp_path / "d"


def test_a_permutation_is_the_same_everywhere():
    assert permutation(10, 1).tolist() == [1, 3, 9, 5, 6, 4, 7, 0, 2, 8]
    assert sorted(permutation(4096, "x")) == list(range(4096))


def test_the_order_is_pinned(corpus):
    """Saved states count on it, so it may change only with their version."""
    lines = texts(LineReader(corpus, **SMALL))
    assert [line.rsplit(" ", 1)[0] for line in lines[::2000]] == [
        "36 11",
        "big 1509",
        "big 4453",
        "big 432",
        "packed 623",
    ]


def test_each_seed_gives_every_line_in_its_own_order(corpus):
    first, second = (list(LineReader(corpus, shuffle=seed)) for seed in (0, 1))
    assert sorted(first) == sorted(second) == sorted(LineReader(corpus))
    assert sum(a == b for a, b in zip(first, second, strict=True)) < 20


def test_the_order_does_not_depend_on_how_the_bytes_come(corpus, tmp_path, monkeypatch):
    expected = texts(LineReader(corpus, **SMALL))
    monkeypatch.setattr(readahead, "LOCAL_READ_BYTES", 777)
    monkeypatch.setattr(LocalStore, "is_remote", True)
    assert list(LineReader(f"file://{corpus}", output="text", **SMALL)) == expected
    monkeypatch.undo()

    options = {"index_dir": tmp_path / "index", **SMALL}
    expected = list(LineReader(corpus, **options))
    assert list(LineReader(corpus, **options)) == expected
    taken, state = stopped(corpus, 3000, **options)
    shutil.rmtree(tmp_path / "index")
    assert taken + list(loaded(state, corpus, **options)) == expected


def test_resuming_gives_the_same_order(corpus):
    assert in_hops(corpus, 997, **SMALL) == list(LineReader(corpus, **SMALL))


@pytest.mark.parametrize("shard", [(0, 1), (1, 2)])
def test_lines_in_a_row_come_from_many_files_and_places(put, tmp_path, shard):
    for number in range(100):
        put(f"d/{number}", numbered(number, 200))
    lines = list(LineReader(tmp_path / "d", shard=shard, **SMALL))
    for start in range(0, len(lines) - 1000, 500):
        assert len({line.path for line in lines[start : start + 1000]}) > 15

    lines = list(LineReader(put("big", numbered("big", 20_000)), shard=shard, **SMALL))
    for start in range(0, len(lines) - 1000, 500):
        assert len({line.line_number // 200 for line in lines[start : start + 1000]}) > 15


def test_files_that_cannot_be_cut_are_spread_over_the_shards(put, tmp_path):
    for number in range(12):
        put(f"{number}.gz", gzip.compress(numbered(number, 1000).encode(), compresslevel=0))
    for index in range(4):
        assert 2000 <= len(list(LineReader(tmp_path, shard=(index, 4), shuffle=1))) <= 4000


def test_resuming_reads_again_about_one_window(put, fetched):
    path = put("f", numbered("f" * 200, 40_000))
    options = {"output": "text", "shuffle": 1, "shuffle_bytes": 2**20}
    reader = loaded(stopped(path, 30_000, **options)[1], path, **options)
    fetched.clear()
    next(reader)
    assert fetched[path] < 1.5 * 2**20


def test_memory_is_bounded_by_the_option(put):
    path = put("f.gz", gzip.compress(numbered("f" * 1000, 40_000).encode(), compresslevel=1))

    def peak(mib):
        tracemalloc.start()
        try:
            deque(LineReader(path, shuffle=1, shuffle_bytes=mib * 2**20), maxlen=0)
            return tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()

    assert peak(1) < 6 < peak(8) < 30


def test_remote_lanes_do_not_read_ahead(monkeypatch):
    monkeypatch.setattr(readahead, "LOCAL_READ_BYTES", 40_000)
    with FileServer() as server, Proxy(server.server_port) as proxy:
        server.files["f"] = gzip.compress(numbered("f", 30_000).encode(), compresslevel=0)
        with LineReader(f"{proxy.url}/f", shuffle=1, shuffle_bytes=10**4) as reader:
            next(reader)
        assert proxy.bytes_sent < len(server.files["f"]) / 2


def test_a_window_that_cannot_be_made_again_is_refused(corpus, monkeypatch):
    reader = loaded(stopped(corpus, 10, shuffle=1)[1], corpus, shuffle=1)
    read = LocalStore.read

    def denying(store, stat, *span):
        if stat.path.endswith("/7"):
            raise PermissionError
        return read(store, stat, *span)

    monkeypatch.setattr(LocalStore, "read", denying)
    with pytest.raises(ValueError, match="cannot be read as they were then"):
        next(reader)
    monkeypatch.setattr(LocalStore, "read", read)
    assert len(list(reader)) == 8200 - 10
