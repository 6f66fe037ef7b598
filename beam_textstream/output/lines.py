"""Turns batches into the elements that users see, with no Python-level work per line."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat, starmap
from typing import Any, TypeVar

from beam_textstream.framing.blocks import Block
from beam_textstream.lazy import Lazy
from beam_textstream.options import Options
from beam_textstream.plan.model import Batch
from beam_textstream.read.problems import Problem, undecodable
from beam_textstream.records import BytesLine, BytesLineRow, Line, LineRow, portable_metadata

_T = TypeVar("_T")

Shape = Callable[[Batch, Options], Iterable[Any]]
"""Makes a batch into elements, which can be iterated over more than once.

It raises UnicodeDecodeError at once, and not while they are iterated over.
"""

# Skips the Python-level `__new__` that a NamedTuple has.
_new: Callable[..., Any] = tuple.__new__
# Records are made faster in a tight loop than one by one between Beam's calls. From 700 on they
# would wake the garbage collector, which costs more than that gains.
_RECORDS_AT_ONCE = 256


def texts(batch: Batch, options: Options) -> Iterable[Any]:
    return batch.block.texts(options.keep_ends, options.errors)


def lines(batch: Batch, options: Options) -> Iterable[Line]:
    columns = (texts(batch, options), repeat(batch.file.path), *_positions(batch, options))
    return _records(line_type(options), *columns, repeat(batch.metadata))


def keyed_lines(batch: Batch, options: Options) -> Iterable[tuple[str, Line]]:
    values = lines(batch, options)
    return Lazy(lambda: zip(repeat(batch.file.key), values))


def rows(batch: Batch, options: Options) -> Iterable[LineRow]:
    columns = (texts(batch, options), repeat(batch.file.path), *_positions(batch, options))
    metadata = portable_metadata(batch.metadata)
    return _records(row_type(options), repeat(batch.file.key), *columns, repeat(metadata))


def _records(record_type: type, *columns: Iterable[Any]) -> Iterable[Any]:
    def iterate() -> Iterator[Any]:
        # `map` would build a tuple of arguments for each call, where `zip` reuses one.
        arguments = zip(repeat(record_type), zip(*columns, strict=False))
        records = starmap(_new, arguments)
        return chain.from_iterable(iter(lambda: list(islice(records, _RECORDS_AT_ONCE)), []))

    return Lazy(iterate)


def line_type(options: Options) -> type:
    return BytesLine if options.encoding is None else Line


def row_type(options: Options) -> type:
    return BytesLineRow if options.encoding is None else LineRow


def has_offsets(batch: Batch, options: Options) -> bool:
    return options.line_numbers or batch.layout.codec is None


def shaped(
    item: Batch | Problem, options: Options, shape: Callable[[Batch, Options], _T]
) -> list[tuple[Block, _T] | Problem]:
    """Returns each run of good records with its elements, and a problem for each bad record."""
    if isinstance(item, Problem):
        return [item]
    block, encoding = item.block, item.block.dialect.encoding
    try:
        return [(block, shape(item, options))]
    except UnicodeDecodeError:
        if encoding is None:  # A coder of the user's raised it.
            raise

    errors = {}
    for index, record in enumerate(block.raw_records(options.keep_ends)):
        try:
            record.decode(encoding)
        except UnicodeDecodeError as error:
            errors[index] = error
    errors_in_order = iter(errors.values())
    return [
        undecodable(item, run, next(errors_in_order))
        if is_bad
        else (run, shape(item._replace(block=run), options))
        for run, is_bad in block.partition(errors)
    ]


def _positions(batch: Batch, options: Options) -> tuple[Iterable[Any], Iterable[Any]]:
    offsets = batch.block.offsets() if has_offsets(batch, options) else repeat(None)
    return offsets, batch.block.line_numbers() if options.line_numbers else repeat(None)
