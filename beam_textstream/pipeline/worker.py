"""What the DoFns share: a context built on the worker, and metrics."""

import dataclasses
import functools
import threading
import uuid
import weakref
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.windowed_value import WindowedValue

from beam_textstream.context import Context
from beam_textstream.options import Options

NAMESPACE = "beam_textstream"

_slots_lock = threading.Lock()
_slots: "weakref.WeakValueDictionary[str, threading.Semaphore]" = weakref.WeakValueDictionary()


def count(name: str, amount: int = 1) -> None:
    _counter(name).inc(amount)


def stamped(output: Any, timestamp: Any, window: Any) -> Any:
    """Gives an output, tagged or not, what `finish_bundle` has no element to take from."""
    if isinstance(output, TaggedOutput):
        return TaggedOutput(output.tag, stamped(output.value, timestamp, window))
    return WindowedValue(output, timestamp, (window,))


@functools.cache
def _counter(name: str) -> Any:
    return Metrics.counter(NAMESPACE, name)


@dataclasses.dataclass(frozen=True)
class Setup:
    """One use of a transform. Its DoFns share `io_threads` in a process, by way of `id`."""

    options: Options
    is_batch: bool = True
    cuts: bool = True  # If not, large files are packed too.
    id: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


class StageFn(beam.DoFn):
    """A DoFn that runs one of the stages.

    `process` is hinted to return `Any`, as Beam is slow to look into an iterator's hint.
    """

    def __init__(self, setup: Setup) -> None:
        self._options = setup.options
        self._setup = setup

    @functools.cached_property
    def _context(self) -> Context:
        with _slots_lock:
            fresh = threading.Semaphore(self._options.io_threads)
            return Context(self._options, _slots.setdefault(self._setup.id, fresh))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_context"}

    def _report(self) -> None:
        for name, amount in self._context.counters.drain().items():
            count(name, amount)
