"""Commits are all or nothing, and a bookmark that cannot be trusted is never used."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import apache_beam as beam
import pytest

from beam_textstream import Bookmark, BookmarkError, ReadFromTextStream, TextFile
from beam_textstream.options import Options
from beam_textstream.storage.client import Storage
from beam_textstream.storage.sealed import seal
from tests.support import buckets
from tests.support.driver import drive
from tests.support.pipelines import FN_RUNNER, counters

HEADING = b"beam-textstream-bookmark 1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def read(put, tmp_path, folder):
    put("logs/a", "1\n")

    def read(**options):
        bookmark = Bookmark(folder)
        return drive(tmp_path / "logs", bookmark=bookmark, **options).texts, bookmark

    return read


def test_with_no_commit_the_next_run_reads_the_same(read):
    assert read()[0] == ["1"]
    texts, bookmark = read()
    bookmark.commit()
    bookmark.commit()
    assert (texts, read()[0]) == (["1"], [])


@pytest.mark.parametrize("commits_between", [1, 3])
def test_of_overlapping_runs_the_second_commit_is_refused(read, folder, commits_between):
    _, slow = read()
    (proposal,) = folder.iterdir()
    data = proposal.read_bytes()
    for _ in range(commits_between):
        read()[1].commit()
    for _ in range(2):
        with pytest.raises(BookmarkError, match="discard its output"):
            slow.commit()
        proposal.write_bytes(data)  # As if it had finished only now.


def test_a_run_that_has_not_finished_is_refused_and_no_earlier_one_stands_in(read, folder):
    with pytest.raises(BookmarkError, match="nothing to commit"):
        Bookmark(folder).commit()
    _, finished = read()
    Bookmark(folder).begin(Options())
    with pytest.raises(BookmarkError, match="has not finished reading"):
        Bookmark(folder).commit()
    Bookmark(folder).commit(finished.run)
    assert read()[0] == []


def test_a_graph_that_is_run_again_as_a_template_is_committed_again(put, folder):
    path, bookmark, pipeline = put("a", "1\n"), Bookmark(folder), beam.Pipeline(FN_RUNNER)
    _ = pipeline | ReadFromTextStream(path, bookmark=bookmark)
    lines = []
    for text in ("1\n", "1\n2\n", "1\n2\n3\n"):
        put("a", text)
        lines.append(counters(pipeline.run())["lines"])
        bookmark.commit()
    assert lines == [1, 1, 1]


def test_a_wrong_run_or_folder_is_named(read, put):
    with pytest.raises(BookmarkError, match="'7' is not the id of a run"):
        read()[1].commit("7")
    with pytest.raises(BookmarkError, match="not a folder"):
        drive(put("a", "a\n"), bookmark=put("file", ""))


def test_a_crash_at_any_step_of_a_commit(read, put, folder, monkeypatch):
    call, outcomes = Storage._call, set()
    for step in count():
        read()[1].commit()
        put(f"logs/{step}", f"new {step}\n")
        read()
        left = iter(range(step))

        def crashing(*arguments, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return call(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Storage, "_call", crashing)
            try:
                Bookmark(folder).commit()
                break
            except KeyboardInterrupt:
                pass
        copy = shutil.copytree(folder, folder.with_name(f"copy{step}"))
        texts = drive(folder.with_name("logs"), bookmark=Bookmark(copy)).texts
        assert texts in ([], [f"new {step}"])
        outcomes.add(bool(texts))
        Bookmark(folder).commit()
        assert len(os.listdir(folder)) == 1
        assert read()[0] == []
    assert outcomes == {True, False}


def resealed(change):
    def spoil(data):
        content = json.loads(data.split(b"\n")[2])
        change(content)
        return seal(HEADING, content)

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-5],
        lambda data: data.replace(b'"read",2,', b'"read",0,'),
        lambda data: data.replace(b"bookmark 1", b"bookmark 2"),
        resealed(lambda content: content.pop("files")),
        resealed(lambda content: content["files"][0].__setitem__(6, "2")),
        resealed(lambda content: content["files"][0].__setitem__(6, -1)),
        resealed(lambda content: content["files"].append(7)),
    ],
)
def test_damage_is_an_error_and_never_a_fresh_start(read, folder, spoil):
    read()[1].commit()
    (committed,) = folder.iterdir()
    committed.write_bytes(spoil(committed.read_bytes()))
    with pytest.raises(BookmarkError, match=r"_committed-0+1 is damaged.*restore it"):
        read()


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "|"},
        {"encoding": "cp1252"},
        {"record_start": "x"},
        {"skip_header_lines": 1},
        {"members": "*"},
    ],
    ids=str,
)
def test_options_that_cut_differently_are_refused(read, options):
    read()[1].commit()
    with pytest.raises(BookmarkError, match=f"was made with {next(iter(options))}="):
        read(**options)
    assert read(keep_ends=True, errors="replace", io_threads=1)[0] == []


def test_so_are_a_sources_own(read, put, folder):
    read()[1].commit()
    with pytest.raises(BookmarkError, match="of its own"):
        drive(TextFile(put("logs/a", "1\n2\n"), encoding="gbk"), bookmark=Bookmark(folder))


def test_entries_of_files_that_are_gone_do_not_pile_up(read, put, folder):
    sizes = []
    for number in range(10, 20):
        path = put(f"logs/{number}", f"{number}\n")
        texts, bookmark = read()
        bookmark.commit()
        assert texts[-1] == str(number)
        os.remove(path)
        (committed,) = folder.iterdir()
        sizes.append(len(json.loads(committed.read_bytes().split(b"\n")[2])["files"]))
    assert sizes == [2] * 10


def test_a_bookmark_of_format_1_still_serves(put, folder):
    """It was written by the release that introduced the format, after reading `1\\n2\\nhalf`."""
    shutil.copytree(Path(__file__).parents[1] / "stored" / "bookmark", folder)
    result = drive(put("renamed", "1\n2\nhalf done\n"), bookmark=Bookmark(folder))
    assert result.positions == [("half done", 4, 3)]


@pytest.mark.parametrize("kind", [buckets.s3, buckets.gcs], ids=["s3", "gcs"])
def test_on_object_stores(kind):
    with kind() as bucket:
        bookmark = Bookmark(bucket.url("state"))

        def run():
            bucket.proxy.reset()
            texts = drive(bucket.url("logs/*"), bookmark=bookmark).texts
            bookmark.commit()
            paths = (request.path.replace("%2F", "/") for request in bucket.proxy.requests)
            return sorted(texts), sum("/logs/f" in path for path in paths)

        for number in range(5):
            bucket.put(f"logs/f{number}", f"{number}\n")
        assert [run(), run()] == [(list("01234"), 5), ([], 0)]
        bucket.put("logs/f0", "0\nmore\n")
        bucket.put("logs/f1", "other\n")
        assert run()[0] == ["more", "other"]
