"""A position in a stream of bytes, with look-ahead and put-back."""

from collections.abc import Callable


class Cursor:
    """Buffers what `supply(position)` returns, which is empty only at the end."""

    def __init__(
        self,
        supply: Callable[[int], bytes],
        read_at: Callable[[int, int], bytes],
        size: int,
        position: int,
    ) -> None:
        self.size = size
        self._supply = supply
        self._read_at = read_at
        self._buffer = b""
        self._base = position  # Where the buffer starts.
        self._used = 0

    @property
    def position(self) -> int:
        return self._base + self._used

    def read(self, limit: int) -> bytes:
        if self._used == len(self._buffer):
            self._restart(self.position, self._supply(self.position))
        data = self._buffer[self._used : self._used + limit]
        self._used += len(data)
        return data

    def peek(self, count: int) -> bytes:
        available = len(self._buffer) - self._used
        if available < count:
            chunks = [self._buffer[self._used :]] if available else []
            while available < count and (chunk := self._supply(self.position + available)):
                chunks.append(chunk)
                available += len(chunk)
            self._restart(self.position, b"".join(chunks))
        return self._buffer[self._used : self._used + count]

    def take(self, count: int) -> bytes:
        data = self.peek(count)
        self._used += len(data)
        return data

    def unread(self, data: bytes) -> None:
        """Makes `data` the next bytes to be read, and moves back by its length."""
        if self._buffer.endswith(data, 0, self._used):
            self._used -= len(data)
        else:
            self._restart(self.position - len(data), data + self._buffer[self._used :])

    def seek(self, position: int) -> None:
        if self._base <= position <= self._base + len(self._buffer):
            self._used = position - self._base
        else:
            self._restart(position, b"")

    def read_at(self, start: int, stop: int) -> bytes:
        return self._read_at(start, stop)

    def _restart(self, position: int, buffer: bytes) -> None:
        self._base, self._buffer, self._used = position, buffer, 0
