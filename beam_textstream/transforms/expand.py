"""The ordinary DoFns, fused after the splittable one, that turn blocks into elements."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.windowed_value import WindowedValue

from beam_textstream.framing.blocks import Block
from beam_textstream.options import Options
from beam_textstream.reader.output import Shape, shaped
from beam_textstream.reader.problems import Problem
from beam_textstream.transforms.worker import count

FAILURES = "failures"


class RestampFn(beam.DoFn):
    """Gives each member of a pack back its own timestamp, without assigning windows again."""

    def process(
        self,
        item: Any,
        window: Any = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[Any]:
        yield WindowedValue(item, item.file.timestamp, (window,), pane)


class ExpandFn(beam.DoFn):
    def __init__(self, options: Options, shape: Shape) -> None:
        self._options = options
        self._shape = shape

    def process(self, item: Any) -> Iterable[Any]:
        runs = shaped(item, self._options, self._shape)
        # Returning spares a generator's frame per line. What is returned must be iterable twice:
        # Beam's runtime type checks would use an iterator up, and the lines would be lost.
        if len(runs) == 1 and not isinstance(runs[0], Problem):
            count("lines", runs[0][0].records)
            return runs[0][1]
        return self._elements(runs)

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
