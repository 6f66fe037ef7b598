"""Local names, patterns and folders mean what the manual says."""

import os

import pytest

from beam_textstream import TextFile
from tests.support.driver import drive


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("d/**/*.txt", ["d/a.txt", "d/s/b.txt"]),
        ("d/**", ["d/a.txt", "d/s/b.txt"]),
        ("d/?.txt", ["d/a.txt"]),
        ("d?a.txt", []),
        ("d[!x]a.txt", []),
        ("*/", ["d/a.txt", "d/s/b.txt", "r[1]/c"]),
        ("{d/s,r[1]/c,x{1,2}}", ["d/s/b.txt", "x1"]),
        ("r[1]", ["r[1]/c"]),
        ("r[[]1]/*", ["r[1]/c"]),
        ("x[!2]", ["x1"]),
        ("x[z-a]", []),
        ("x[", []),
    ],
)
def test_patterns(put, tmp_path, monkeypatch, pattern, expected):
    for name in ("d/a.txt", "d/s/b.txt", "r[1]/c", "x1"):
        put(name, "line\n")
    monkeypatch.chdir(tmp_path)
    assert [key for key, _ in drive(pattern, allow_empty_match=True).elements] == expected


def test_glob_false_is_never_a_pattern(put, tmp_path):
    put("a1", "a\n")
    result = drive(TextFile(f"{tmp_path}/a[1]", glob=False), dead_letters=True)
    assert [failure.kind for failure in result.failures] == ["missing"]


def test_links_are_followed_but_not_in_circles_and_a_broken_one_is_missing(put, tmp_path):
    put("d/a", "a\n")
    put("elsewhere/b", "b\n")
    for name, target in {"out": "../elsewhere", "up": ".", "broken": "gone"}.items():
        os.symlink(target, tmp_path / "d" / name)
    result = drive(tmp_path / "d", dead_letters=True)
    assert (result.texts, [f.kind for f in result.failures]) == (["a", "b"], ["missing"])


def test_a_name_that_is_not_utf8_is_read_and_shown_with_escapes(put, tmp_path):
    put(os.fsdecode(b"caf\xe9"), "a\n")
    assert [key for key, _ in drive(tmp_path).elements] == [f"{tmp_path}/caf\\xe9"]


def test_a_pipe_is_refused_with_advice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (failure,) = drive(tmp_path / "pipe", dead_letters=True).failures
    assert "pass the open file" in failure.message


def test_a_long_list_in_braces_and_a_link_to_itself(put, tmp_path):
    days = [f"2026-01-{day:02}" for day in range(1, 31)]
    for day in days:
        put(f"{day}.txt", day)
    os.symlink("self", tmp_path / "self")
    for pattern in (f"{{{','.join(days)}}}.txt", f"{{{','.join(days * 9)}}}.txt", "*.txt"):
        assert drive(tmp_path / pattern).texts == days
