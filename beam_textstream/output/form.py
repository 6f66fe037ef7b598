"""What a form of output must do, and the steps that come before every one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.framing import encodings
from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.output.matching import matches
from beam_textstream.read.batch import Batch


class Converted(NamedTuple):
    """What came of a batch. A record that is in neither `block` nor `faults` was left out.

    Attributes:
        block: The records that `elements` stand for: one each, or one Arrow batch for them all.
        elements: They can be iterated over more than once, and raise nothing while they are.
        faults: In the order of the file.
    """

    block: Block | None
    elements: Iterable[Any] = ()
    faults: Sequence[Fault] = ()


class Form(Protocol):
    """Makes records into elements. It is pickled, and sent to the workers."""

    @property
    def element_type(self) -> Any:
        """A type hint, which picks the elements' coder."""

    @property
    def is_batched(self) -> bool:
        """Whether one element stands for all the records of a block, and can be sliced."""

    def convert(self, block: Block, batch: Batch) -> Converted:
        """Converts some of a batch's records. It may raise UnicodeDecodeError for a bad one."""


def convert(batch: Batch, form: Form, context: Context) -> Converted:
    """Converts a batch, and counts what came of it. A bad record costs only itself."""
    converted, unmatched = _convert(batch, form, context.options)
    good, bad = converted.block.records if converted.block else 0, len(converted.faults)
    records = batch.content.records if isinstance(batch.content, Block) else 1
    if good:
        context.counters.add("lines", good)
    if good < records:
        others = {"failures": bad, "records_unmatched": unmatched}
        for name, count in {**others, "records_skipped": records - good - bad - unmatched}.items():
            if count:
                context.counters.add(name, count)
    return converted


def in_order(batch: Batch, form: Form, context: Context) -> Iterator[Converted]:
    """Like `convert`, in pieces that have either elements or one fault, in the file's order."""
    block, elements, faults = converted = convert(batch, form, context)
    if block is None:
        yield from (Converted(None, (), [fault]) for fault in faults)
        return
    if not faults:
        yield converted
        return
    made = list(elements)
    stops = np.searchsorted(block.offset_array(), [fault.offset or 0 for fault in faults]).tolist()
    first = 0
    for stop, fault in zip([*stops, block.records], [*faults, None], strict=True):
        if run := block.select(np.arange(first, stop)):
            yield Converted(run, [made[0][first:stop]] if form.is_batched else made[first:stop])
        if fault is not None:
            yield Converted(None, (), [fault])
        first = stop


def _convert(batch: Batch, form: Form, options: Options) -> tuple[Converted, int]:
    """Also returns how many records `matching` left out."""
    block = batch.content
    if isinstance(block, Fault):
        return Converted(None, (), [block]), 0
    try:
        return _selected(block, batch, form, options)
    except UnicodeDecodeError:
        undecodable = dict(_undecodable(block, options))
        if not undecodable:  # A coder of the user's raised it.
            raise
    rest = block.without(undecodable)
    converted, unmatched = _selected(rest, batch, form, options) if rest else (Converted(None), 0)
    faults = sorted([*undecodable.values(), *converted.faults], key=lambda each: each.offset or 0)
    return converted._replace(faults=faults), unmatched


def _selected(block: Block, batch: Batch, form: Form, options: Options) -> tuple[Converted, int]:
    wanted = matches(block, options)
    if wanted is None:
        return Converted(None), block.records
    return form.convert(wanted, batch), block.records - wanted.records


def _undecodable(block: Block, options: Options) -> Iterator[tuple[int, Fault]]:
    if encoding := block.dialect.encoding:
        for index, record in enumerate(block.raw_records(options.keep_ends)):
            try:
                record.decode(encoding)
            except UnicodeDecodeError as error:
                reason = encodings.explain(error, encoding)
                yield index, block.fault(index, "decode", reason, options.keep_ends)
