"""A bounded pool whose threads end as soon as they have nothing to do.

A runner may drop a reader mid-range without closing it. With no idle threads, that leaks none.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from time import monotonic
from typing import Any, TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")

THREAD_NAME = "beam-textstream-io"
# A request that is stalled cannot be interrupted. Its thread ends when it times out.
_CLOSING_SECONDS = 2.0


class Pool:
    def __init__(self, threads: int) -> None:
        self._limit = threads
        self._lock = threading.Lock()
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._running = 0
        self._threads: list[threading.Thread] = []

    def submit(self, work: Callable[[], _R]) -> Future[_R]:
        future: Future[_R] = Future()
        with self._lock:
            self._queue.append((future, work))
            if self._running >= self._limit:
                return future
            self._running += 1
        thread = threading.Thread(target=self._work, name=THREAD_NAME, daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return future

    def close(self) -> None:
        """Drops the work that has not started, and waits for the rest."""
        with self._lock:
            self._queue.clear()
        deadline = monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0.0, deadline - monotonic()))

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._running -= 1
                    return
                future, work = self._queue.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)


def map_ahead(
    function: Callable[[_T], _R], items: Iterable[_T], threads: int, is_slow: Callable[[_T], bool]
) -> Iterator[_R]:
    """Like `map`, but works on the next slow items in threads."""
    pool = Pool(threads)
    waiting: deque[Callable[[], _R]] = deque()
    try:
        for item in items:
            work = partial(function, item)
            if is_slow(item):
                waiting.append(pool.submit(work).result)
            elif waiting:
                waiting.append(work)
            else:
                yield work()
            if len(waiting) >= 2 * threads:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
    finally:
        pool.close()
