"""Following on Prism, and beside the programs that really rotate logs."""

import logging.handlers
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import count

import apache_beam as beam
import pytest
from apache_beam.transforms import window

from beam_textstream import Bookmark, LineReader, ReadFromTextStream
from tests.support import pipelines, servers
from tests.support.driver import drive

pytestmark = pytest.mark.integration


@contextmanager
def writing(write, seconds, pause=0.002):
    """Calls `write` with rising numbers on a thread. Gives the list of those written."""
    written, deadline = [], time.monotonic() + seconds

    def work():
        for number in count(1):
            write(number)
            written.append(number)
            time.sleep(pause)
            if time.monotonic() > deadline:
                return

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield written
    finally:
        thread.join()


def test_windows_fire_on_prism_while_the_file_grows(put, tmp_path):
    path, bookmark = put("a.log", "0\n"), Bookmark(tmp_path / "state")
    assert drive(path, bookmark=bookmark).texts == ["0"]
    bookmark.commit()

    def build(pipeline):
        return (
            pipeline
            | ReadFromTextStream(path, follow=0.5, follow_for=16, bookmark=bookmark)
            | beam.WindowInto(window.FixedWindows(2))
            | beam.GroupByKey()
            | beam.MapTuple(lambda _, lines: (time.time(), [line[:4:3] for line in lines]))
        )

    with open(path, "ab", buffering=0) as file:
        with writing(lambda number: file.write(b"%d\n" % number), 15, 0.02) as written:
            prism = f"--prism_location={servers.tool('prism')}"
            panes, _ = pipelines.run(build, prism, "--streaming", runner="PrismRunner")
        last_write = (tmp_path / "a.log").stat().st_mtime
    lines = sorted((number, int(text)) for _, lines in panes for text, number in lines)
    assert lines == [(number + 1, number) for number in written]
    assert sum(fired < last_write for fired, _ in panes) >= 2


def followed(folder, seconds):
    with LineReader(folder, follow=0.02, follow_for=seconds) as reader:
        return sorted(int(line.text.split()[0]) for line in reader)


def test_beside_pythons_rotating_file_handler(tmp_path):
    handler = logging.handlers.RotatingFileHandler(tmp_path / "a", maxBytes=4000, backupCount=500)

    def write(number):
        handler.emit(logging.makeLogRecord({"msg": f"{number} {'x' * 80}"}))

    with writing(write, 5) as written:
        found = followed(tmp_path, 7)
    handler.close()
    assert found == written
    assert len(list(tmp_path.iterdir())) > 10


@pytest.mark.parametrize("how", ["create", "copytruncate"])
def test_beside_logrotate(put, tmp_path, how):
    path = put("logs/app.log", "")
    config = put("logrotate.conf", f"{path} {{\nrotate 500\ncompress\n{how}\n}}\n")
    command = [servers.tool("logrotate"), "--force", "--state", tmp_path / "state", config]

    def write(number):
        with open(path, "a") as file:
            file.write(f"{number} {'x' * 80}\n")
        if number % 100 == 0:  # Between writes: logrotate itself loses those made as it copies.
            subprocess.run(command, check=True)

    with writing(write, 5) as written:
        found = followed(tmp_path / "logs", 7)
    assert found == written
    assert len(list((tmp_path / "logs").glob("*.gz"))) > 3
