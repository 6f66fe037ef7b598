"""What the DoFns share: a context built on the worker, and metrics."""

import functools
import threading
import weakref
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from beam_textstream.options import Options
from beam_textstream.reader.context import Context

NAMESPACE = "beam_textstream"

_slots_lock = threading.Lock()
_slots: "weakref.WeakValueDictionary[str, threading.Semaphore]" = weakref.WeakValueDictionary()


def count(name: str, amount: int = 1) -> None:
    _counter(name).inc(amount)


@functools.cache
def _counter(name: str) -> Any:
    return Metrics.counter(NAMESPACE, name)


class StorageFn(beam.DoFn):
    """A DoFn that uses storage. Those with one `transform_id` share `io_threads` in a process."""

    def __init__(self, options: Options, transform_id: str) -> None:
        self._options = options
        self._transform_id = transform_id

    @functools.cached_property
    def _context(self) -> Context:
        with _slots_lock:
            fresh = threading.Semaphore(self._options.io_threads)
            return Context(self._options, _slots.setdefault(self._transform_id, fresh))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_context"}

    def _report(self) -> None:
        for name, amount in self._context.counters.drain().items():
            count(name, amount)
