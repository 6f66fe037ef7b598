"""A store that fails at random."""

import random

from beam_textstream.storage.local import LocalStore


class FlakyStore(LocalStore):
    """Local files as a remote store, where one request in five fails before or in its body."""

    is_remote = True

    def __init__(self, seed):
        self._chance = random.Random(seed)

    def _maybe_fail(self):
        if self._chance.random() < 0.2:
            raise ConnectionResetError

    def stat(self, path):
        self._maybe_fail()
        return super().stat(path)

    def read(self, stat, start, stop):
        (data,) = super().read(stat, start, stop)
        cut = self._chance.randint(0, max(len(data) - 1, 0))
        yield data[:cut]
        self._maybe_fail()
        yield data[cut:]
