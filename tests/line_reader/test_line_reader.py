"""The reader as an iterator: its order, its outputs, its failures, and copies of it."""

import gzip
import io
import pickle
import sys
from collections.abc import Iterator
from itertools import islice

import pytest

from beam_textstream import Line, LineReader, StorageError, TextFile, UnreadableError
from beam_textstream.storage.local import LocalStore
from beam_textstream.storage.store import Page
from tests.line_reader.support import in_hops, loaded, numbered, outcomes, saved, texts
from tests.support.contract import rest_in_a_fork
from tests.support.web import FileServer

WAYS = [{}, {"shard_by": "bytes", "shard": (1, 2)}, {"shuffle": 1, "shuffle_bytes": 50_000}]
each_way = pytest.mark.parametrize("way", WAYS, ids=["files", "bytes", "shuffled"])


def test_sources_come_in_order_and_names_sorted(put, tmp_path):
    for name in ("d/b", "d/a/z", "d/a.x"):
        put(name, f"{name}\n")
    last = TextFile(io.StringIO("m"), metadata={"n": 1})
    lines = list(LineReader([put("z", "z\n"), tmp_path / "d", last]))
    assert texts(lines) == ["z", "d/a.x", "d/a/z", "d/b", "m"]
    assert lines[-1] == Line("m", "<memory:0>", 0, 1, {"n": 1})


def test_names_are_sorted_though_the_store_does_not_sort_them(put, tmp_path, monkeypatch):
    for name in ("a", "a1", "b", "b1"):
        put(f"{name}.txt", name)
    listed = LocalStore.list
    monkeypatch.setattr(LocalStore, "list", lambda *a: Page(list(listed(*a).entries)[::-1]))
    assert texts(LineReader(f"{tmp_path}/{{*.txt,*1.txt}}")) == ["a", "a1", "b", "b1"]


def test_shards_share_out_the_files(put, tmp_path):
    for number in range(7):
        put(str(number), str(number))
    shards = [texts(LineReader(tmp_path, shard=(n, 3))) for n in range(3)]
    assert shards == [["0", "3", "6"], ["1", "4"], ["2", "5"]]


def test_a_source_that_matches_nothing_stops_every_shard_but_is_one_failure(put, tmp_path):
    sources, failures = [put("a", "a"), tmp_path / "typo", put("b", "b")], []
    for index in range(3):
        with pytest.raises(UnreadableError, match="no file matches"):
            list(LineReader(sources, shard=(index, 3)))
        list(LineReader(sources, shard=(index, 3), on_failure=failures.append))
    assert [failure.kind for failure in failures] == ["missing"]
    assert [each[0] for each in outcomes(LineReader(sources, shard=(0, 2)))] == [
        "a",
        "missing",
        "b",
    ]


def test_outputs_are_those_of_the_transforms(put):
    path = put("f", "a\nb\n")
    assert list(LineReader(path, output="text")) == ["a", "b"]
    assert next(LineReader(path, output="keyed")) == (path, Line("a", path, 0, 1, {}))
    assert next(LineReader(path, output="rows")).key == path
    assert next(LineReader(path, output="arrow"))["text"].to_pylist() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shard": 1}, TypeError, r"\(index, count\)"),
        ({"shard_by": "lines"}, ValueError, "'files' or 'bytes'"),
        ({"shuffle": True}, TypeError, "a seed"),
        ({"shuffle_bytes": 100}, ValueError, "without shuffle"),
        ({"shuffle": 1, "shuffle_bytes": 0}, ValueError, "at least 1"),
        ({"on_failure": "skip"}, TypeError, "a function"),
    ],
)
def test_mistakes_are_refused_at_once(options, error, message):
    with pytest.raises(error, match=message):
        LineReader("f", **options)


def test_the_next_call_goes_on_after_a_bad_line(put):
    reader = LineReader(put("f", b"a\n\xff\nb\n"))
    assert next(reader).text == "a"
    with pytest.raises(UnreadableError, match="line 2"):
        next(reader)
    assert texts(reader) == ["b"]
    reader.close()
    with pytest.raises(ValueError, match="closed"):
        next(reader)


@pytest.fixture
def bad_folder(put, tmp_path):
    put("d/0", b"a\n\xff\n" + b"x" * 3_000_000 + b"\n\xfe\nb\n")
    put("d/1.gz", gzip.compress(b"c\n")[:-3])
    (tmp_path / "d" / "2").symlink_to("nowhere")
    put("d/3", b"d\n" + b"y" * 20)
    return tmp_path / "d"


def test_every_bad_record_and_file_is_told_once_and_in_its_place(bad_folder):
    told = list(outcomes(LineReader(bad_folder, max_line_bytes=10)))
    assert [each[0] for each in told] == [
        *("a", "decode", "too_long", "decode", "b", "c", "corrupt", "missing", "d", "too_long")
    ]
    assert told[4].line_number == 5
    assert in_hops(bad_folder, 1, max_line_bytes=10) == told


@pytest.mark.parametrize("way", [{}, {"shard_by": "bytes"}, {"shuffle": 1}])
def test_on_failure_takes_the_failures_of_all_shards(bad_folder, way):
    failures, lines = [], []
    for index in range(3):
        options = {"max_line_bytes": 10, "on_failure": failures.append, **way}
        lines += texts(LineReader(bad_folder, shard=(index, 3), **options))
    assert sorted(lines) == ["a", "b", "c", "d"]
    assert sorted((each.kind, each.line_number) for each in failures) == [
        *(("corrupt", 2), ("decode", 2), ("decode", 4), ("missing", None)),
        *(("too_long", 2), ("too_long", 3)),
    ]


@each_way
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_the_same_place_is_tried_again_after_a_store_fails(put, tmp_path, monkeypatch, way, error):
    for name in "abcd":
        put(name, numbered(name, 300))
    expected = list(LineReader(tmp_path, **way))
    reader, fetch = LineReader(tmp_path, max_retries=0, **way), LocalStore.fetch
    reader.state_dict()
    calls, lines, errors = iter(range(10**6)), [], 0

    def failing(*arguments):
        if next(calls) in (1, 2, 5):
            raise error
        return fetch(*arguments)

    monkeypatch.setattr(LocalStore, "fetch", failing)
    while True:
        try:
            lines.extend(reader)
            break
        except (StorageError, KeyboardInterrupt):
            errors += 1
    assert lines == expected
    assert errors >= 2


def test_it_is_its_own_iterator_and_can_be_rewound_after_its_end(put):
    reader = LineReader(put("f", "a\nb\nc\n"), output="text")
    assert isinstance(reader, Iterator)
    assert iter(reader) is reader
    start = saved(reader)
    for _ in range(2):
        assert next(reader) == "a"
        reader.load_state_dict(start)
        assert (list(reader), list(reader)) == (["a", "b", "c"], [])
        reader.load_state_dict(start)


def test_a_subclass_can_change_what_it_gives(put):
    class Shouting(LineReader):
        def __init__(self, name, suffix):
            super().__init__(name)
            self.suffix = suffix

        def __next__(self):
            return super().__next__().text.upper() + self.suffix

    assert list(Shouting(put("f", "a\nb\n"), "!")) == ["A!", "B!"]


@pytest.mark.parametrize("options", [{}, {"output": "text"}, {"shuffle": 1}])
def test_a_loop_makes_no_python_call_for_each_line(put, options):
    reader, calls = LineReader(put("f", gzip.compress(b"line\n" * 100_000)), **options), []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    try:
        count = len(list(reader))
    finally:
        sys.setprofile(None)
    assert count == 100_000
    assert len(calls) < count / 20


@each_way
@pytest.mark.parametrize("count", [0, 700])
def test_a_pickled_or_forked_reader_gives_the_rest(way, count):
    with FileServer() as server:
        server.files |= {name: numbered(name, 600).encode() for name in "abcd"}
        source = [f"{server.url}/{name}" for name in server.files]
        with LineReader(source, **way) as reader:
            list(islice(reader, count))
            state, copy = count and saved(reader), pickle.loads(pickle.dumps(reader))
            in_child, rest = rest_in_a_fork(reader), texts(reader)
        assert rest
        assert texts(copy) == in_child == rest
        assert not state or texts(loaded(state, source, **way)) == rest
