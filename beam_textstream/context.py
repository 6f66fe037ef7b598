"""What every stage of reading needs at hand."""

import threading

from beam_textstream.counters import Counters
from beam_textstream.options import Options
from beam_textstream.storage.client import Storage
from beam_textstream.storage.store import Settings


class Context:
    """Options, storage and counters. It holds clients, so it is built where it is used."""

    def __init__(self, options: Options, slots: threading.Semaphore | None = None) -> None:
        self.options = options
        self.counters = Counters()
        settings = Settings(options.storage_options, options.io_threads, options.request_timeout)
        self.storage = Storage(settings, options.max_retries, self.counters, slots)
