"""Committed runs together hold each record once, whatever happens to the files between them."""

import gzip
import io
import os
import random
import re
import shutil
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from beam_textstream import Bookmark, Csv
from beam_textstream.incremental import polling
from tests.support.driver import drive
from tests.support.oracle import naive_read
from tests.support.samples import COMPRESSORS, prose
from tests.support.web import FileServer

gz = COMPRESSORS["gz"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Reads what is new in `logs`, and commits."""
    monkeypatch.setattr(polling, "ROTATION_SECONDS", 0)

    def run(**options):
        bookmark = Bookmark(tmp_path / "state")
        options = {"allow_empty_match": True, "dead_letters": True, **options}
        result = drive(tmp_path / "logs", bookmark=bookmark, **options)
        bookmark.commit()
        return result

    return run


def append(path, data):
    with open(path, "ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def test_half_a_line_at_the_end(put, run):
    path = put("logs/a", "a\nb")
    assert run().positions == [("a", 0, 1)]
    assert run().counts["bytes_decoded"] == 0
    append(path, "c\n")
    assert run().positions == [("bc", 2, 2)]


@pytest.mark.parametrize(
    ("more", "texts", "continued"), [("c\nd\n", ["c", "d"], 1), ("\nd\n", ["d"], 0)]
)
def test_a_record_is_let_go_once_its_file_is_still(put, run, more, texts, continued):
    path = put("logs/a", "a\nb")
    assert [run().texts, run(settle=0).texts, run(settle=0).texts] == [["a"], ["b"], []]
    append(path, more)
    result = run()
    assert (result.texts, result.counts["records_continued"]) == (texts, continued)
    assert result.positions[-1] == ("d", 1 + len(more), 3)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("options", [{"universal_newlines": True}, {"quotechar": '"'}])
def test_a_writer_that_stops_after_each_cr(put, run, options, encoding, end):
    text, written, positions = end.join(["a", "b", "", "c", ""]), "", []
    for piece in re.findall("[^\r]*\r|.+", text, re.DOTALL):
        written += piece
        put("logs/a", written.encode(encoding))
        result = run(settle=0, encoding=encoding, **options)
        positions += result.positions
        assert not result.counts["records_continued"]
    assert [(text, line) for text, _, line in positions] == [("a", 1), ("b", 2), ("", 3), ("c", 4)]


def test_a_quiet_spell_inside_a_record(put, run):
    path = put("logs/a", "1 ok\n2 failed\n  at a\n")
    assert run(record_start=r"\d").texts == ["1 ok"]
    append(path, "  at b\n3 ok\n")
    assert run(record_start=r"\d").positions == [("2 failed\n  at a\n  at b", 5, 2)]
    assert run(record_start=r"\d", settle=0).positions == [("3 ok", 28, 5)]
    append(path, "  at c\n")
    result = run(record_start=r"\d", settle=0)
    assert (result.texts, result.counts["records_continued"]) == (["  at c"], 1)


def test_an_open_quote_and_half_a_crlf_wait(put, run):
    path = put("logs/a", 'h\r\n1,"x\r\n')
    options = {"quotechar": '"', "skip_header_lines": 1, "keep_header": True}
    assert (run(**options).elements, run(**options).failures) == ([], [])
    append(path, 'y"\r\n2,z\r')
    assert run(**options).texts == ['1,"x\r\ny"']
    append(path, "\n")
    ((_, line),) = run(**options).elements
    assert (line.text, line.line_number, line.metadata) == ("2,z", 4, {"header": "h"})


@pytest.mark.parametrize("how", ["rename", "compress", "copy and truncate"])
def test_rotation_between_runs(put, run, how):
    path = put("logs/app.log", "1\n2\n")
    run()
    append(path, "3\n")
    Path(f"{path}.1").write_bytes((gz if how == "compress" else bytes)(Path(path).read_bytes()))
    if how != "copy and truncate":
        os.remove(path)
    put("logs/app.log", "4\n5\n6\n7\n")
    assert sorted(run().positions) == [("3", 4, 3), *naive_read("4\n5\n6\n7\n")]
    assert run().texts == []


@pytest.mark.parametrize("copy", [bytes, gz, lambda data: gz(data)[:-9]])
def test_a_rotation_that_is_under_way_is_left_for_the_next_run(put, run, monkeypatch, copy):
    text = prose(500)
    path = put("logs/app.log", text)
    run()
    monkeypatch.setattr(polling, "ROTATION_SECONDS", 10)
    append(path, "new\n")
    put("logs/app.log.1", copy(Path(path).read_bytes()))
    result = run()
    assert (result.texts, result.failures, result.counts["files_deferred"]) == ([], [], 2)
    put("logs/app.log.1", gz(Path(path).read_bytes()))
    put("logs/app.log", "")
    assert run().texts == ["new"]


def test_a_rename_in_the_middle_of_a_listing(put, run, monkeypatch):
    path = put("logs/a", "1\n")
    run()
    listing = polling._listing

    def racing(*arguments):
        files = listing(*arguments)
        if os.path.exists(path):
            os.rename(path, f"{path}z")
            files |= listing(*arguments)
        return files

    monkeypatch.setattr(polling, "_listing", racing)
    assert [run().texts, run().texts] == [[], []]


@pytest.mark.parametrize("header_bytes", [2048, 10_000])
def test_files_that_begin_alike(put, run, header_bytes):
    header = "h" * header_bytes
    first = put("logs/a", f"{header}\n1\n")
    run()
    os.remove(first)  # The next file may well get its inode.
    put("logs/a", f"{header}\n2\n3\n")
    put("logs/b", f"{header}\n4\n")
    assert sorted(run().texts) == ["2", "3", "4", header, header]


def test_a_known_file_is_continued_only_once(put, run):
    path = put("logs/a", "1\n")
    run()
    append(path, "2\n")
    shutil.copy(path, put("logs/b", ""))
    assert sorted((key[-1], line.text) for key, line in run().elements) == [
        *(("a", "2"), ("b", "1"), ("b", "2"))
    ]


@pytest.mark.parametrize("output", ["keyed", "text", "arrow"])
def test_the_new_part_splits_and_the_old_is_not_counted_again(put, run, output):
    old, new = prose(20_000), prose(3000, seed=1)
    path = put("logs/a", old)
    run(desired_bundle_size=300_000, output=output, seed=1)
    append(path, new)
    result = run(desired_bundle_size=30_000, seed=2, block=9000)
    assert result.positions == naive_read(old + new)[20_000:]
    assert min(len(result.tasks), result.cuts) > 3
    assert result.counts["bytes_stored"] < len(old)


def test_a_file_that_could_not_be_read_is_tried_again(put, run):
    text = prose(5000)
    stored = gz(text.encode())
    put("logs/a.gz", stored[: len(stored) // 2])
    waiting = run()
    failed = [run(settle=0), run(settle=0)]
    assert (waiting.failures, [len(each.failures) for each in failed]) == ([], [1, 1])
    put("logs/a.gz", stored)
    assert waiting.positions + run().positions == naive_read(text)


def test_a_line_that_is_too_long_is_told_once(put, run):
    path = put("logs/a", "a\n" + "x" * 50 + "\n")
    assert [failure.kind for failure in run(max_line_bytes=9).failures] == ["too_long"]
    append(path, "b\n")
    result = run(max_line_bytes=9)
    assert (result.positions, result.failures) == ([("b", 53, 3)], [])


def test_so_is_a_first_line_but_not_that_of_the_next_file_of_its_name(put, run):
    counts = []
    for text in ("x" * 50 + "\n", "x" * 50 + "\nhalf", "y" * 60 + "\n"):
        put("logs/a", text)
        counts.append(len(run(max_line_bytes=9).failures))
    assert counts == [1, 0, 1]


def test_a_file_is_read_once_under_all_its_names_and_the_bookmark_never(put, tmp_path):
    path, bookmark = put("logs/a", "1\n"), Bookmark(tmp_path / "logs" / "state")
    os.symlink("a", tmp_path / "logs" / "current")
    assert drive([path, f"{tmp_path}/logs/./**"], bookmark=bookmark, settle=0).texts == ["1"]


@pytest.mark.parametrize("has_etags", [True, False])
def test_urls_that_look_alike_are_other_files(tmp_path, has_etags):
    with FileServer() as server:
        server.has_ranges = server.has_etags = False
        server.headers = {"ETag": '"1"'} if has_etags else {}
        server.files.update(mon=b"1\n", tue=b"2\n")
        bookmark, found = Bookmark(tmp_path), []
        for names in (
            ["mon"],
            ["tue?key=a"],
            ["tue?key=a", "tue?key=b"],
            ["tue?key=a", "tue?key=b"],
        ):
            found.append(drive([f"{server.url}/{name}" for name in names], bookmark=bookmark).texts)
            bookmark.commit()
    assert found == [["1"], ["2"], ["2"], []]


def test_an_open_file_is_not_waited_for(tmp_path):
    assert drive(io.BytesIO(b"a\nb"), bookmark=tmp_path).texts == ["a", "b"]


def test_half_a_value_does_not_decide_its_columns_type(put, run):
    put("logs/a", "id,amount\n1,5\n2,-")
    assert run(format=Csv()).elements == [(1, 5)]


def test_archives_that_arrive_slowly_or_are_renamed(put, run, tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a", "1\n")
    put("logs/a.zip", buffer.getvalue()[:-9])
    with tarfile.open(tmp_path / "logs" / "b.tgz", "w:gz") as archive:
        archive.add(put("b", "2\n"), "b")
    first = run(members="*")
    put("logs/a.zip", buffer.getvalue())
    os.rename(tmp_path / "logs" / "b.tgz", tmp_path / "logs" / "c.tgz")
    assert (first.texts, first.failures, run(members="*").texts) == (["2"], [], ["1"])


def test_a_folder_that_was_away_is_not_forgotten(put, run, tmp_path):
    put("logs/a", "1\n")
    run()
    os.rename(tmp_path / "logs", tmp_path / "away")
    assert [failure.kind for failure in run(allow_empty_match=False).failures] == ["missing"]
    os.rename(tmp_path / "away", tmp_path / "logs")
    assert run().texts == []


def test_a_file_that_is_too_old_to_read_is_not_forgotten(put, run):
    path = put("logs/a", "1\n")
    run()
    assert run(modified_after="2999-01-01T00:00Z").texts == []
    append(path, "2\n")
    assert run().texts == ["2"]


class Writer:
    """Keeps logs in all the ways that programs do, and knows what each holds."""

    def __init__(self, folder, chance):
        self.folder, self.chance, self.records = folder, chance, 0
        self.header = chance.choice(["", "h\n", "h" * 5000 + "\n"])
        self.clock = 10**18 * 4  # In the future, so that no file has settled.
        self.live = {}  # For each log, what its writer has yet to write of a line.
        folder.mkdir()

    def act(self):
        name = self.chance.choice("ab")
        actions = [*[self.write] * 5, self.half, self.rename, self.copy, self.compress, self.delete]
        self.chance.choice(actions)(name)

    def write(self, name, is_half=False):
        text = self.live.get(name, self.header)
        for _ in range(self.chance.choice([0, 1, 1, 3, 30])):
            self.records += 1
            text += f"{self.records} {'é' * self.chance.randrange(60)}\n"
        cut = self.chance.randint(0, len(text)) if is_half else len(text)
        self.live[name] = text[cut:]
        append(self.folder / name, text[:cut])
        self.date(self.folder / name)

    def half(self, name):
        self.write(name, is_half=True)

    def rename(self, name, move=os.rename):
        self.write(name)
        for old in sorted(self.folder.glob(f"{name}.*"), key=self.generation, reverse=True):
            packed = ".gz" if old.suffix == ".gz" else ""
            old.rename(self.folder / f"{name}.{self.generation(old) + 1}{packed}")
        move(self.folder / name, self.folder / f"{name}.1")
        del self.live[name]

    def copy(self, name):
        self.rename(name, shutil.copy)
        os.truncate(self.folder / name, 0)
        self.date(self.folder / f"{name}.1")
        self.date(self.folder / name)

    def compress(self, name):
        for old in self.folder.glob(f"{name}.*[0-9]"):
            Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
            self.date(f"{old}.gz")
            old.unlink()

    def delete(self, name):
        if files := sorted(self.folder.glob(f"{name}*")):
            (gone := self.chance.choice(files)).unlink()
            self.live.pop(gone.name, None)

    def generation(self, path):
        return int(path.suffixes[0][1:])

    def date(self, path):
        self.clock += 1000
        os.utime(path, ns=(self.clock, self.clock))

    def whole_records(self):
        found = set()
        for path in self.folder.iterdir():
            data = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
            lines = naive_read(data[: data.rfind(b"\n") + 1].decode())
            found.update(line for line in lines if not line[0].startswith("h"))
        return found


@pytest.mark.parametrize(
    "seeds",
    [
        range(60),
        *(pytest.param(range(n, n + 500), marks=pytest.mark.long) for n in range(0, 2000, 500)),
    ],
    ids=str,
)
def test_histories(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    total = 0
    for seed in seeds:
        chance = random.Random(seed)
        writer, bookmark = Writer(tmp_path / "logs", chance), Bookmark(tmp_path / "state")
        committed, survivors = Counter(), set()
        for runs_left in reversed(range(8)):
            for _ in range(chance.randrange(6)):
                writer.act()
            result = drive(
                writer.folder,
                bookmark=bookmark,
                allow_empty_match=True,
                seed=seed,
                split_rate=0.1,
                block=2000,
                desired_bundle_size=chance.choice([1500, 10**6]),
            )
            if not runs_left or chance.random() < 0.7:  # Else the job fails after reading.
                bookmark.commit()
                committed.update(line for line in result.positions if not line[0].startswith("h"))
                survivors |= writer.whole_records()
        assert committed == Counter(survivors), seed
        total += len(survivors)
        shutil.rmtree(writer.folder)
        shutil.rmtree(tmp_path / "state")
    assert total > 20 * len(seeds)
