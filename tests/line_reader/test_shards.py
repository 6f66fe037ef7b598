"""Shares by bytes, and sharing out again what a stopped run has left."""

import gzip
import json
import os
import random
import re
import shutil
from collections import Counter
from itertools import islice

import pytest

from beam_textstream import LineReader
from beam_textstream.formats import Csv, JsonLines
from beam_textstream.storage import registry
from tests.line_reader.support import in_hops, loaded, numbered, outcomes, saved, stopped
from tests.support.archives import tarred, zipped
from tests.support.samples import COMPRESSORS, in_members, prose, quoted_csv
from tests.support.simulated import PATTERN, SimulatedStore

SHUFFLED = {"shuffle": 7, "shuffle_bytes": 60_000}
WAYS = {"files": {}, "bytes": {"shard_by": "bytes"}, "shuffled": SHUFFLED}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
TEXT = prose(6000).encode()


def shards(source, count, **options):
    return [list(LineReader(source, shard=(n, count), **options)) for n in range(count)]


def through_reshards(source, counts, most, seed=0, between=lambda: None, **options):
    """Returns all outcomes of a run whose shards stop at random, and change in number."""
    chance, everything = random.Random(seed), []
    states = [stopped(source, 0, shard=(n, counts[0]), **options)[1] for n in range(counts[0])]
    for next_count in [*counts[1:], None]:
        for index, state in enumerate(states):
            if next_count and chance.random() < 0.15:
                continue  # This shard is never loaded.
            with loaded(state, source, shard=(index, len(states)), **options) as reader:
                limit = next_count and chance.choice([0, 1, *chance.sample(range(most), 4)])
                everything += islice(outcomes(reader), limit)
                states[index] = saved(reader)
            between()
        if next_count:
            chance.shuffle(states)
            states = json.loads(json.dumps(LineReader.reshard(states, next_count)))
    return everything


def tally(everything):
    return Counter(map(repr, everything))


@pytest.mark.parametrize(
    "compress",
    [bytes, gzip.compress, lambda data: in_members(COMPRESSORS["zst"], data, 9000)],
    ids=["plain", "gzip", "zstd"],
)
def test_shares_of_bytes_are_even_and_in_order(put, tmp_path, compress):
    put("d/a", compress(TEXT))
    put("d/b", compress(TEXT[:30_000].rpartition(b"\n")[0]))
    everything = list(LineReader(tmp_path / "d"))
    shares = shards(tmp_path / "d", 7, shard_by="bytes", index_dir=tmp_path / "index")
    assert [line for share in shares for line in share] == everything
    assert all(0.9 < 7 * len(share) / len(everything) < 1.1 for share in shares)


@pytest.mark.parametrize("way", [{"shard_by": "bytes"}, SHUFFLED], ids=["bytes", "shuffled"])
def test_files_that_cannot_be_cut_must_not_leave_a_shard_with_nothing(put, tmp_path, way):
    for name in "abc":
        put(f"{name}.zst", COMPRESSORS["zst"](TEXT))
    assert list(map(len, shards(tmp_path, 3, **way))) == [6000] * 3
    for index in range(8):
        with pytest.raises(ValueError, match="use fewer shards or more files, or pass index_dir="):
            next(LineReader(tmp_path, shard=(index, 8), **way))


@pytest.mark.parametrize("way", [WAYS["bytes"], SHUFFLED], ids=["bytes", "shuffled"])
@pytest.mark.parametrize("text", ["a\n\nbb\r\nc", "", "\n"])
def test_there_may_be_more_shards_than_bytes(put, tmp_path, way, text):
    put("d/a", text.encode("utf-16"))
    put("d/b.gz", gzip.compress(text.encode()))
    shares = shards(tmp_path / "d", 50, index_dir=tmp_path / "index", **way)
    assert tally(line for share in shares for line in share) == tally(LineReader(tmp_path / "d"))


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_shard_reads_little_more_than_its_own_bytes(put, tmp_path, fetched, is_indexed):
    path = put("f", TEXT * 10)
    options = {"shard_by": "bytes", "shard": (2, 4), "line_numbers": is_indexed}
    if is_indexed:
        options |= {"index_dir": tmp_path / "index", "desired_bundle_size": 50_000}
        next(LineReader(path, **options))
        fetched.clear()
    assert 14_000 < len(list(LineReader(path, **options))) < 16_000
    assert fetched[path] < 1.15 * os.path.getsize(path) / 4


@pytest.mark.parametrize("way", [WAYS["bytes"], SHUFFLED], ids=["bytes", "shuffled"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_what_is_left_of_one_file_is_shared_evenly(put, tmp_path, compress, way):
    path = put("f", compress(TEXT * 2))
    options = {"index_dir": tmp_path / "index", "desired_bundle_size": 10**5, **way}
    next(LineReader(path, shard=(1, 2), **options))  # It makes the index.
    states = LineReader.reshard([stopped(path, 4000, **options)[1]], 2)
    counts = [len(list(loaded(states[n], path, shard=(n, 2), **options))) for n in range(2)]
    assert sum(counts) == 8000
    assert max(counts) < 5000


@pytest.fixture
def mixed(put, tmp_path):
    """Files of every size and kind, some with bad lines."""
    for number in range(12):
        put(f"d/{number:02}.txt", numbered(number, number % 4 * 5))
    put("d/big.txt", numbered("big", 900).encode().replace(b"big 44", b"\xff") + b"y" * 200)
    put("d/big.txt.gz", gzip.compress(prose(300).encode()))
    put("d/cut.gz", gzip.compress(prose(200).encode())[:-5])
    put("d/wide.txt", numbered("wide", 200).encode("utf-16"))
    return tmp_path / "d"


@each_way
@pytest.mark.parametrize("seed", range(4))
def test_every_line_comes_once_through_many_reshards(mixed, tmp_path, way, seed):
    expected = tally(outcomes(LineReader(mixed, max_line_bytes=199)))
    index_dir = tmp_path / "index"
    options = {"index_dir": index_dir if seed % 2 else None, "max_line_bytes": 199, **way}

    def lose_indexes():
        shutil.rmtree(index_dir, ignore_errors=True)

    everything = through_reshards(mixed, [4, 3, 7, 1] * 2, 90, seed, lose_indexes, **options)
    assert tally(everything) == expected


MEMBERS = [("b", numbered("b", 400).encode()), ("x", b"\xff\nx\n"), ("a", b"a\n" * 50)]
LOG = "".join(f"{n} event\n" + "  at frame\n" * (n % 5) for n in range(500))
ROWS = "Orders\n\nID;Note\n" + "".join(f'{n % 99 or "?"};"a\n{n}"\n' for n in range(900))
OBJECTS = "".join(f'{{"id": {n % 99 or "?"}}}\n' + "\n" * (n % 7 == 0) for n in range(900))
KINDS = {
    "quoted": (quoted_csv(400), {"quotechar": '"', "skip_header_lines": 1, "keep_header": True}),
    "record_start": (LOG, {"record_start": r"\d"}),
    "matching": (numbered("n", 900), {"matching": re.compile("[37] ")}),
    "Csv": (ROWS, {"format": Csv({"id": "int", "note": "str"}, from_source={"at": "line_number"})}),
    "JsonLines": (OBJECTS, {"format": JsonLines(), "output": "dicts"}),
    "stored zip": (zipped(MEMBERS, method=0), {"members": "*"}),
    "deflated zip": (zipped(MEMBERS), {"members": "*"}),
    "compressed tar": (tarred(MEMBERS, "gz"), {"members": "*"}),
}


@each_way
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_record_resumes_and_reshards(put, tmp_path, way, kind):
    data, options = KINDS[kind]
    for name in ("1", "2", "left.out"):
        put(name, data)
    options = {"exclude": "*.out", **options}
    expected = tally(outcomes(LineReader(tmp_path, **options)))
    everything = list(outcomes(LineReader(tmp_path, **options, **way)))
    assert len(everything) > 300
    assert tally(everything) == expected
    assert in_hops(tmp_path, 201, **options, **way) == everything
    assert tally(through_reshards(tmp_path, [2, 3, 7], 60, **options, **way)) == expected


@each_way
@pytest.mark.parametrize("options", [{}, KINDS["Csv"][1]], ids=["lines", "Csv"])
def test_arrow_batches_resume_and_reshard(put, tmp_path, way, options):
    for name in "12":
        put(name, ROWS.encode().replace(b"\n500", b"\n\xff"))

    def rows(told):
        return [row for each in told for row in getattr(each, "to_pylist", lambda e=each: [e])()]

    options = {"output": "arrow", "file_metadata": True, **options}
    expected = tally(rows(outcomes(LineReader(tmp_path, **options))))
    everything = rows(outcomes(LineReader(tmp_path, **options, **way)))
    assert tally(everything) == expected
    assert rows(in_hops(tmp_path, 3, **options, **way)) == everything
    assert tally(rows(through_reshards(tmp_path, [2, 3], 4, **options, **way))) == expected


def test_states_that_are_not_one_whole_run_are_refused(put, tmp_path):
    put("d/a", "a\nb\n")

    def states(count, source=tmp_path / "d", **options):
        return [stopped(source, 1, shard=(n, count), **options)[1] for n in range(count)]

    first, second = states(2)
    wrong = [
        ([], "no states"),
        ([first], "shard 1 of 2 is missing"),
        ([first, second, second], "shard 1 of 2 is repeated"),
        ([first, states(3)[1]], "different numbers of shards"),
        ([first, LineReader.reshard([first, second], 2)[1]], "different generations"),
        ([first, states(2, shuffle=1)[1]], "different options"),
        ([first, states(2, tmp_path)[1]], "different sources"),
        ([first, {**second, "shard": [0, 2]}], "damaged"),
        ([{"version": 1, "place": None}], "load it into a LineReader"),
    ]
    put("d/b", "c\n")
    for given, message in [*wrong, ([first, states(2)[1]], "different listings")]:
        with pytest.raises(ValueError, match=message):
            LineReader.reshard(given, 3)


@pytest.mark.parametrize("way", [{}, {"shuffle": 1, "shuffle_bytes": 1}], ids=["files", "shuffled"])
def test_a_state_is_small_for_very_many_files(monkeypatch, way):
    monkeypatch.setattr(registry, "open_store", lambda *_: SimulatedStore(100_000, 1000))
    states = [stopped(PATTERN, 55, **way)[1]]
    for count in [4, 3, 7] * 10:
        states = LineReader.reshard(states, count)
        assert max(len(json.dumps(state)) for state in states) < 4000
