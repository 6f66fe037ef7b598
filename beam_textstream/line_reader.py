"""The reader with no pipeline."""

import hashlib
import json
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import compress, repeat
from operator import length_hint
from typing import Any, NamedTuple, Self, Unpack

from beam_textstream.context import Context
from beam_textstream.errors import FailureKind, Fault, UnreadableError
from beam_textstream.find.files import File, find_each
from beam_textstream.find.sources import AnySource, gather
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Mark
from beam_textstream.options import Options, ReadOptions, check_count
from beam_textstream.output.failures import error_of
from beam_textstream.output.form import in_order
from beam_textstream.output.lines import Lines
from beam_textstream.plan import index
from beam_textstream.plan.layout import layout_of
from beam_textstream.plan.ranges import FileRange
from beam_textstream.read.batch import Position
from beam_textstream.read.reader import Reader
from beam_textstream.records import Line
from beam_textstream.redaction import redact, redact_signature

_STATE_VERSION = 1
# The options that decide which lines come out. The rest may change between runs.
_SHAPING_OPTIONS = (
    *("line_numbers", "encoding", "errors", "delimiter", "universal_newlines", "keep_ends"),
    *("skip_header_lines", "keep_header", "quotechar", "separator", "escapechar", "compression"),
)


class _Place(NamedTuple):
    """Where the next line starts, or the end of the file that gave the last."""

    source: int
    file: int  # How many files were matched before this one, in any shard.
    path: str
    size: int
    version: str | None
    offset: int
    line: int | None


class _Entered(NamedTuple):
    part: int
    source: int
    number: int
    file: File


class _Run(NamedTuple):
    """The block whose lines are being handed out."""

    entered: _Entered
    block: Block
    lines: Iterator[Line]
    countdown: Iterator[bool]  # Loses an item with each line, and knows how many it has left.


class LineReader(Iterator[Line]):
    """Iterates over the `Line`s of some sources, in order, and can resume where it left off.

    Example::

        with LineReader("s3://corpus/*.jsonl.gz") as reader:
            for line in reader:
                ...

    Args:
        source: As for `ReadFromTextStream`. A pattern's files come in order of name.
        shard: `(index, count)`: read only every `count`-th file, starting with the `index`-th.
        **options: As for `ReadFromTextStream`, but for `output`.
    """

    def __init__(
        self, source: AnySource, *, shard: tuple[int, int] = (0, 1), **options: Unpack[ReadOptions]
    ) -> None:
        if "output" in options:
            raise TypeError("LineReader always gives Line objects; leave out `output`")
        check_count("the shard's index", shard[0], 0)
        check_count("the number of shards", shard[1], shard[0] + 1)
        self._options = Options.from_user(options)
        self._sources = gather(source, self._options)
        self._shard = shard
        self._digests: dict[str, str] = {}
        self._runs: Generator[_Run, None, None] | None = None
        self._restart(None)

    def __next__(self) -> Line:
        try:
            return next(self._lines)
        except StopIteration:
            return self._first_of_next_run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops read-ahead. `state_dict` still works, and `load_state_dict` opens it again."""
        self._restart(self._place())
        self._is_closed = True

    def state_dict(self) -> dict[str, Any]:
        """Returns a small, JSON-safe record of where the next line is."""
        place = self._place()
        return {
            "version": _STATE_VERSION,
            **self._fingerprint(),
            "place": None if place is None else place._asdict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next line the one that followed when `state` was taken.

        Raises:
            ValueError: If the state is from other sources or options.
            UnreadableError: If the file that it points into has changed or gone.
        """
        if state.get("version") != _STATE_VERSION:
            raise ValueError(
                f"this is not a LineReader state of version {_STATE_VERSION} "
                f"(its version is {state.get('version')!r}); upgrade beam-textstream"
            )
        for name, digest in self._fingerprint().items():
            if state.get(name) != digest:
                raise ValueError(
                    f"the state was saved with different {name}; "
                    "build the reader as it was built then, or start from the beginning"
                )
        try:
            place = None if state["place"] is None else _Place(**state["place"])
        except (KeyError, TypeError):
            raise ValueError("the state is damaged; start from the beginning") from None
        if place is not None:
            next(self._files(place, Context(self._options)))
        self._restart(place)

    def _restart(self, place: _Place | None) -> None:
        if self._runs is not None:
            self._runs.close()
        self._runs = None
        self._start = place
        self._run: _Run | None = None
        self._lines: Iterator[Line] = iter(())
        self._is_closed = False

    def _first_of_next_run(self) -> Line:
        if self._is_closed:
            raise ValueError("the LineReader is closed")
        if self._runs is None:
            self._runs = self._read(self._start)
        try:
            run = next(self._runs)
            self._run, self._lines = run, run.lines
        except StopIteration:
            raise
        except BaseException:
            # A later call tries the same place again, rather than look like the end.
            self._restart(self._place())
            raise
        return next(self._lines)

    def _place(self) -> _Place | None:
        if self._run is None:
            return self._start
        entered, block, _, countdown = self._run
        offset, line = block.end, block.next_line
        if left := length_hint(countdown):
            rest = block.slice(block.records - left, block.records)
            offset, line = rest.offset, rest.line
        return _Place(entered.source, entered.number, *_identity(entered.file), offset, line)

    def _read(self, place: _Place | None) -> Generator[_Run, None, None]:
        context = Context(self._options)
        entered: deque[_Entered] = deque()

        def parts() -> Iterator[FileRange]:
            for part, (source, number, file) in enumerate(self._files(place, context)):
                entered.append(_Entered(part, source, number, file))
                yield _with_kept_survey(file, context) if place and not part else FileRange(file)

        start = Position(0, place.offset if place else 0)
        reader = Reader(parts(), context, start, place and Mark(place.offset, place.line))
        with closing(reader.batches()) as batches:
            for batch in batches:
                while entered[0].part < batch.start.number:
                    entered.popleft()
                for block, lines, faults in in_order(batch, Lines(self._options), context):
                    if block is None:
                        raise error_of(faults[0], batch.file)
                    if block.origin:
                        whole, chosen = block.origin
                        block = whole.slice(int(chosen[0]), int(chosen[-1]) + 1)
                    countdown = repeat(True, block.records)
                    yield _Run(entered[0], block, compress(lines, countdown), countdown)

    def _files(self, place: _Place | None, context: Context) -> Iterator[tuple[int, int, File]]:
        """Yields this shard's files from `place` on, with their source's index and their own."""
        first_source, number = (place.source, place.file) if place else (0, 0)
        sought = place
        for source, files in enumerate(
            find_each(self._sources[first_source:], context), first_source
        ):
            for file in files:
                if sought is not None:
                    if _identity(file)[0] != sought.path:
                        continue
                    if file.fault is not None:
                        raise error_of(file.fault, file)
                    if _identity(file)[1:] != (sought.size, sought.version):
                        raise _refusal(sought, "changed", "has changed")
                    sought = None
                # A source that cannot be matched is every shard's concern.
                if number % self._shard[1] == self._shard[0] or file.fault is not None:
                    yield source, number, file
                number += 1
            if sought is not None:
                raise _refusal(sought, "missing", "has gone")

    def _fingerprint(self) -> dict[str, str]:
        if not self._digests:
            sources = [[source.name(), source.glob, source.overrides] for source in self._sources]
            values = {**vars(self._options), "separator": self._options.separator or ","}
            options = [values[name] for name in _SHAPING_OPTIONS]
            self._digests = {
                "sources": _digest([sources, self._shard]),
                "options": _digest(options),
            }
        return self._digests


def _identity(file: File) -> tuple[str, int, str | None]:
    stat = file.stat
    return redact_signature(file.path), stat.size, stat.version


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=bytes.hex).encode()).hexdigest()[:16]


def _refusal(place: _Place, kind: FailureKind, what: str) -> UnreadableError:
    message = f"the file {what} since the state was saved; restore it, or start from the beginning"
    return UnreadableError(f"{redact(place.path)}: {message}", kind, place.path)


def _with_kept_survey(file: File, context: Context) -> FileRange:
    if context.options.index_dir is None or not file.stat.seekable:
        return FileRange(file)
    try:
        layout = layout_of(file, context)
    except Fault:
        return FileRange(file)  # The reader meets the fault, and says where.
    return FileRange(file, layout, points=index.load(file, layout, context) or ())
