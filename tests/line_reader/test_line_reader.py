"""The reader with no pipeline, and its saved states."""

import io
import json
import os
from itertools import islice

import pytest

from beam_textstream import Line, LineReader, TextFile, UnreadableError
from beam_textstream.storage.client import Storage
from tests.support.driver import drive
from tests.support.samples import COMPRESSORS, prose

TEXT = prose(60_000)


def resumed(source, count, **options):
    with LineReader(source, **options) as first:
        taken = list(islice(first, count))
    second = LineReader(source, **options)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    return taken, second


def test_sources_come_in_order_and_names_sorted(put, tmp_path):
    for name in ("d/b", "d/a/z", "d/a.x"):
        put(name, f"{name}\n")
    last = TextFile(io.StringIO("m"), metadata={"n": 1})
    lines = list(LineReader([put("z", "z\n"), tmp_path / "d", last]))
    assert [line.text for line in lines] == ["z", "d/a.x", "d/a/z", "d/b", "m"]
    assert lines[-1] == Line("m", "<memory:0>", 0, 1, {"n": 1})


@pytest.mark.parametrize("shard", [(0, 1), (1, 2)])
def test_it_resumes_at_every_line_of_many_files(put, tmp_path, shard):
    for number, text in enumerate(["h\na\nb\n", "", "h\n", "h\nc", "h\nd\ne\n"]):
        put(f"d/{number}", text)
    sources, options = [tmp_path / "d", tmp_path / "d" / "4"] * 2, {"shard": shard}
    options |= {"skip_header_lines": 1, "keep_header": True}
    everything = list(LineReader(sources, **options))
    assert len(everything) == (14 if shard == (0, 1) else 6)
    for count in range(len(everything) + 2):
        taken, reader = resumed(sources, count, **options)
        assert taken + list(reader) == everything


def test_shards_share_out_the_files(put, tmp_path):
    for number in range(7):
        put(str(number), str(number))
    shards = [[line.text for line in LineReader(tmp_path, shard=(n, 3))] for n in range(3)]
    assert shards == [["0", "3", "6"], ["1", "4"], ["2", "5"]]


@pytest.mark.parametrize("compress", [bytes, COMPRESSORS["gz"]], ids=["plain", "indexed gzip"])
def test_resuming_seeks(put, tmp_path, monkeypatch, compress):
    path = put("f", compress(TEXT.encode()))
    drive(path, index_dir=tmp_path / "index", desired_bundle_size=10**6, output="text")
    _, reader = resumed(path, 59_000, index_dir=tmp_path / "index")
    assert len(json.dumps(reader.state_dict())) < 500

    read, fetched = Storage.read, []

    def counting_read(storage, stat, start, stop, *cancel):
        fetched.append((stop - start) * (stat.path == path))
        return read(storage, stat, start, stop, *cancel)

    monkeypatch.setattr(Storage, "read", counting_read)
    assert [line.text for line in reader] == TEXT.splitlines()[59_000:]
    assert sum(fetched) < os.path.getsize(path) / 10


def test_a_state_is_refused_if_anything_differs(put):
    path = put("f", "a\nb\n")
    state = resumed(path, 1)[1].state_dict()
    for reader, wrong, message in [
        (LineReader(path, keep_ends=True), state, "different options"),
        (LineReader([path, path]), state, "different sources"),
        (LineReader(path), {**state, "version": 2}, "its version is 2"),
        (LineReader(path), {**state, "place": {"offset": 1}}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            reader.load_state_dict(wrong)
    LineReader(path, io_threads=1).load_state_dict(state)

    put("f", "a\nb\nc\n")
    with pytest.raises(UnreadableError, match="has changed"):
        LineReader(path).load_state_dict(state)
    os.remove(path)
    with pytest.raises(UnreadableError) as raised:
        LineReader(path).load_state_dict(state)
    assert raised.value.kind == "missing"


def test_an_error_does_not_look_like_the_end(put):
    reader = LineReader(put("f", b"a\n\xff\nb\n"))
    assert next(reader).text == "a"
    for _ in range(2):
        with pytest.raises(UnreadableError, match="line 2"):
            next(reader)
    reader.close()
    with pytest.raises(ValueError, match="closed"):
        next(reader)


def test_a_state_of_version_1_still_loads():
    """The literal was written by the release that introduced the version."""
    state = {
        "version": 1,
        "sources": "b3e165d0407ed445",
        "options": "b6eb49bb2934ea77",
        "place": {
            "source": 0,
            "file": 0,
            "path": "<memory:0>",
            "size": 8,
            "version": "c3f9c8c283a2b1f2f1896f27a01cbe3cddc0c9d93f752e4639035a0f5b36f6e8",
            "offset": 4,
            "line": 2,
        },
    }
    reader = LineReader(io.BytesIO(b"one\ntwo\n"))
    reader.load_state_dict(state)
    assert list(reader) == [Line("two", "<memory:0>", 4, 2, {})]
