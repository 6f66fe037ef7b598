"""Counts that any thread may add to, and that the owner hands on as metrics."""

import threading

from beam_textstream.forks import renew_after_fork


class Counters:
    """Beam metrics can be updated only from the DoFn's own thread, so they gather here first."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        self._lock = threading.Lock()

    def add(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] = self._counts.get(name, 0) + amount

    def drain(self) -> dict[str, int]:
        """Returns what was added since the last call."""
        with self._lock:
            counts, self._counts = self._counts, {}
        return counts
