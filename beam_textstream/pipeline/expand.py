"""The ordinary DoFns, fused after the splittable one, that turn blocks into elements."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.windowed_value import WindowedValue

from beam_textstream.framing.blocks import Block
from beam_textstream.lazy import Lazy
from beam_textstream.options import Options
from beam_textstream.output.lines import Shape, shaped
from beam_textstream.pipeline.claiming import Portion
from beam_textstream.pipeline.worker import count
from beam_textstream.read.problems import Problem

FAILURES = "failures"


class RestampFn(beam.DoFn):
    """Gives each member of a pack back its own timestamp, without assigning windows again."""

    def process(
        self,
        portion: Any,
        window: Any = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[Any]:
        for timestamp, items in groupby(portion.items, lambda item: item.file.timestamp):
            yield WindowedValue(Portion(list(items)), timestamp, (window,), pane)


class ExpandFn(beam.DoFn):
    def __init__(self, options: Options, shape: Shape) -> None:
        self._options = options
        self._shape = shape

    def process(self, portion: Any) -> Iterable[Any]:
        runs = [run for item in portion.items for run in shaped(item, self._options, self._shape)]
        good = [run for run in runs if not isinstance(run, Problem)]
        if len(good) < len(runs):
            return self._elements(runs)
        count("lines", sum(block.records for block, _ in good))
        # Returning spares a generator's frame per line. What is returned must be iterable twice:
        # Beam's runtime type checks would use an iterator up, and the lines would be lost.
        if len(good) == 1:
            return good[0][1]
        return Lazy(lambda: chain.from_iterable(elements for _, elements in good))

    def _elements(self, runs: Iterable[tuple[Block, Iterable[Any]] | Problem]) -> Iterator[Any]:
        for run in runs:
            if isinstance(run, Problem):
                count("failures")
                if not self._options.dead_letters:
                    raise run.to_error()
                yield TaggedOutput(FAILURES, run.to_failure(self._options))
            else:
                block, elements = run
                count("lines", block.records)
                yield from elements
