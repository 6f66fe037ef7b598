"""A store that makes up its objects, for planning jobs too big to keep."""

from beam_textstream.storage.store import Page, Stat, Store

LINE = b"x" * 99 + b"\n"


class SimulatedStore(Store):
    is_flat = True
    is_remote = False

    def __init__(self, count, size):
        self._count, self._size = count, size
        self.listed = 0

    def stat(self, path):
        raise FileNotFoundError(path)

    def list(self, prefix, deep, token):
        first = int(token or 0)
        self.listed = min(first + 1000, self._count)
        files = [Stat(f"sim://bucket/{n:09}", self._size, "1") for n in range(first, self.listed)]
        return Page(files, str(self.listed) if self.listed < self._count else None)

    def read(self, stat, start, stop):
        skipped = start % len(LINE)
        yield (LINE * ((stop - start) // len(LINE) + 2))[skipped : skipped + stop - start]

    def write(self, path, data):
        raise PermissionError(path)
