from collections import Counter

import pytest

from beam_textstream.storage.local import LocalStore


@pytest.fixture
def fetched(monkeypatch):
    """Counts the bytes that are read from each local file, but for samples."""
    counts, read = Counter(), LocalStore.read

    def counting(store, stat, start, stop):
        counts[stat.path] += stop - start
        return read(store, stat, start, stop)

    monkeypatch.setattr(LocalStore, "read", counting)
    return counts
