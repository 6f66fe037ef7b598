"""The command, as a shell runs it."""

import json
import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from beam_textstream.cli.main import main
from tests.support.samples import COMPRESSORS, prose

COMMAND = [sys.executable, "-m", "beam_textstream"]
DATA = prose(20_000).encode()


@pytest.fixture
def call(capfd):
    def call(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capfd.readouterr()

    return call


def test_cat(put, call):
    path = put("f", COMPRESSORS["gz"]("h\r\né\r\n".encode("utf-16")))
    assert call("cat", path) == (0, "h\né\n", "")
    assert (
        call("cat", put("g", "a\n\nb"), "--delimiter", r"\n\n", "--encoding", "none")[1] == "a\nb\n"
    )
    _, out, _ = call("cat", "--json", "--skip-header-lines=1", "--keep-header", path)
    assert json.loads(out) == {
        "text": "é",
        "path": path,
        "offset": 8,
        "line_number": 2,
        "metadata": {"header": "h"},
    }


def test_plan_then_index_then_plan(put, tmp_path, call):
    put("d/big.gz", COMPRESSORS["gz"](DATA))
    put("d/big.txt", DATA)
    put("d/big.xz", COMPRESSORS["xz"](DATA))
    put("d/small.txt", "a\n".encode("utf-16"))
    flags = [tmp_path / "d", "--desired-bundle-size=400000", "--index-dir", tmp_path / "index"]

    def plan():
        rows = map(json.loads, call("plan", "--json", *flags)[1].splitlines())
        return [(row["codec"], row["encoding"], row["splits"]) for row in rows]

    unsplit = [("xz", "utf-8", "one range"), (None, "utf-16-le", "packed")]
    assert plan() == [
        ("gzip", "utf-8", "after a survey in one pass"),
        (None, "utf-8", "after a survey in 4 pieces"),
        *unsplit,
    ]
    status, out, _ = call("index", *flags)
    assert (status, out.count("access points"), len(os.listdir(tmp_path / "index"))) == (0, 2, 2)
    assert plan() == [("gzip", "utf-8", "4 ranges"), (None, "utf-8", "4 ranges"), *unsplit]
    assert "its survey was kept" in call("plan", *flags)[1]


def test_errors_are_one_line(put, tmp_path, call):
    cut = put("cut.gz", COMPRESSORS["gz"](DATA)[:-9])
    for arguments, status, message in [
        (["cat", put("f", b"ok\n\xe9\n")], 1, "line 2, offset 3"),
        (["plan", tmp_path / "nope"], 1, "no file matches"),
        (["index", cut, "--index-dir", tmp_path / "index"], 1, "truncated"),
        (["index", cut], 2, "needs --index-dir"),
        (["cat", cut, "--encoding", "utf-7"], 2, "cannot be cut"),
    ]:
        found, _, error = call(*arguments)
        assert (found, error.count("\n"), message in error) == (status, 1, True), error


def test_utf8_from_stdin_in_any_locale():
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    script = Path(sys.executable).with_name("beam-textstream")
    done = subprocess.run(
        [script, "cat", "-"], input="한\n".encode(), env=environment, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "한\n".encode(), b"")


def test_a_closed_pipe_is_quiet(put):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "cat", put("f", DATA)], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_gets_a_progress_bar(put):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [*COMMAND, "cat", put("f", DATA)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True)
    assert (done.stdout, b"B/s" in os.read(ours, 4096)) == (DATA, True)
    os.close(ours)
    os.close(theirs)
