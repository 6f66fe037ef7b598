"""`bookmark=` and `follow=` with no pipeline."""

import gzip
import json
import os
import pickle
from itertools import islice

import pytest

from beam_textstream import Bookmark, BookmarkError, Csv, LineReader, UnreadableError

ONCE = {"follow": 0.001, "follow_for": 0.001}


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def test_a_run_can_be_committed_only_once_it_has_been_read_to_its_end(put, tmp_path):
    path, bookmark = put("f", "id\n1\n2\n"), Bookmark(tmp_path / "state")
    options = {"bookmark": bookmark, "format": Csv({"id": "int"})}
    reader = LineReader(path, **options)
    assert next(reader) == (1,)
    with pytest.raises(BookmarkError, match="has not finished"):
        bookmark.commit()
    assert list(reader) == [(2,)]
    bookmark.commit()
    append(path, "3\n4")
    assert list(LineReader(path, **options)) == [(3,)]


@pytest.mark.parametrize("options", [{}, {"matching": ["1", "3"]}, {"record_start": "[135]"}])
def test_a_follower_resumes_after_any_record_and_a_rotation(put, tmp_path, options):
    options = {**ONCE, **options, "settle": 0, "output": "text"}
    for count in range(6):
        logs = tmp_path / str(count)
        path = put(logs / "a", "1\n2\n3\n")
        put(logs / "b.gz", gzip.compress(b"31\n4\n5\n"))
        everything = sorted(LineReader(logs, **options))
        with LineReader(logs, **options) as first:
            taken = list(islice(first, count))
        os.rename(path, f"{path}.1")
        put(path, "111\n")
        second = LineReader(logs, **options)
        second.load_state_dict(json.loads(json.dumps(first.state_dict())))
        assert sorted([*taken, *second]) == sorted([*everything, "111"])


def test_following_sees_new_lines_and_new_files_and_survives_pickling(put, tmp_path):
    path = put("logs/a", "1\n")
    reader = LineReader(tmp_path / "logs", follow=0.01)
    assert next(reader).text == "1"
    append(path, "2\n3\n")
    assert next(reader)[::3] == ("2", 2)
    put("logs/b", "4\n")
    assert sorted(line.text for line in islice(pickle.loads(pickle.dumps(reader)), 2)) == ["3", "4"]


def test_reading_goes_on_after_a_failure_and_a_bad_file_is_told_once(put, tmp_path):
    put("logs/a", b"1\n\xff\n" + b"x" * 2**21 + b"\n2\n")
    reader = LineReader(tmp_path / "logs", max_line_bytes=9, output="text", **ONCE)
    assert next(reader) == "1"
    for line_number in (2, 3):
        with pytest.raises(UnreadableError, match=f"line {line_number}"):
            next(reader)
    assert list(reader) == ["2"]

    path, failures = put("bad", b"PAR1\x15"), []
    assert list(LineReader(path, follow=0.01, follow_for=0.1, on_failure=failures.append)) == []
    assert [failure.kind for failure in failures] == ["corrupt"]


def test_states_and_options_that_do_not_suit_are_refused(put):
    path = put("f", "a\n")
    state = LineReader(path, **ONCE).state_dict()
    for reader, wrong, message in [
        (LineReader(path, **ONCE), LineReader(path).state_dict(), "follow"),
        (LineReader(path), state, "follow"),
        (LineReader(path, delimiter="|", **ONCE), state, "different options"),
        (LineReader(path, **ONCE), {**state, "base": 1}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            reader.load_state_dict(wrong)
    with pytest.raises(ValueError, match="neither shards"):
        LineReader(path, shuffle=1, **ONCE)
