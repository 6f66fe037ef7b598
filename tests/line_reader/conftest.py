import os
import shutil
from collections import Counter

import pytest

from beam_textstream.storage.local import LocalStore
from tests.line_reader.support import STORED


@pytest.fixture
def fetched(monkeypatch):
    """Counts the bytes that are read from each local file, but for samples."""
    counts, read = Counter(), LocalStore.read

    def counting(store, stat, start, stop):
        counts[stat.path] += stop - start
        return read(store, stat, start, stop)

    monkeypatch.setattr(LocalStore, "read", counting)
    return counts


@pytest.fixture
def stored_files(tmp_path, monkeypatch):
    """The files of the stored states. A local file's version is its time, which git drops."""
    shutil.copytree(STORED / "files", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (1767225600, 1767225600))
    monkeypatch.chdir(tmp_path)
