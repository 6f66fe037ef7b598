"""The graph behind every transform: match, cut, read blocks, expand."""

from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.pvalue import PBegin
from apache_beam.typehints.typehints import normalize

from beam_textstream.find.sources import Source
from beam_textstream.options import Options
from beam_textstream.output import lines as output
from beam_textstream.output.arrow import record_batches
from beam_textstream.output.lines import Shape
from beam_textstream.pipeline.expand import FAILURES, ExpandFn, RestampFn
from beam_textstream.pipeline.match import LARGE, PACKS, MatchFn
from beam_textstream.pipeline.plan import CutLargeFiles, may_be_bundle_based
from beam_textstream.pipeline.splittable import ReadBlocksFn, ReadWholeTasksFn
from beam_textstream.pipeline.spread import Spread
from beam_textstream.pipeline.worker import Setup
from beam_textstream.records import ReadFailure


class ReadResult(NamedTuple):
    """What a transform gives after `with_exception_handling`."""

    good: beam.PCollection
    bad: beam.PCollection


class Elements(NamedTuple):
    """How batches become elements, and the type that picks the elements' coder."""

    shape: Shape
    type_hint: Any

    @classmethod
    def of(cls, options: Options) -> "Elements":
        if options.output == "keyed":
            return cls(output.keyed_lines, beam.typehints.KV[str, output.line_type(options)])
        if options.output == "rows":
            return cls(output.rows, output.row_type(options))
        if options.output == "text":
            return cls(output.texts, bytes if options.encoding is None else str)
        return cls(record_batches, pyarrow.RecordBatch)


def read(
    upstream: beam.PCollection | PBegin,
    options: Options,
    elements: Elements,
    *,
    given: list[Source] | None = None,
    shuffles: bool = True,
) -> ReadResult:
    """Applies the whole graph.

    Args:
        upstream: A PCollection of sources, unless they are `given`.
        given: Matched as one element, so that small files pack and look-ups run side by side.
        shuffles: If not, all is one fused stage, so nothing waits and nothing is split.
    """
    setup = Setup(options)
    sources = upstream if given is None else upstream.pipeline | beam.Impulse()
    match = beam.ParDo(MatchFn(setup, shuffles, given))
    matched = sources | "Match" >> match.with_outputs(PACKS, LARGE, main="sizes")
    tasks = matched[PACKS]
    if shuffles:
        ranges = (matched[LARGE], matched.sizes) | "Cut" >> CutLargeFiles(setup)
        tasks = [tasks, *ranges] | "Gather" >> beam.Flatten() | "SpreadTasks" >> Spread()
    read_fn = ReadBlocksFn if shuffles and _can_split(sources.pipeline) else ReadWholeTasksFn
    blocks = tasks | "ReadBlocks" >> beam.ParDo(read_fn(setup))
    if given is None:
        blocks |= "Restamp" >> beam.ParDo(RestampFn())
    expand = beam.ParDo(ExpandFn(options, elements.shape))
    expanded = blocks | "Expand" >> expand.with_outputs(FAILURES, main="lines")
    # Not `with_output_types`: Beam's runtime checks would hold failures to the lines' type.
    expanded.lines.element_type = normalize(elements.type_hint)
    expanded[FAILURES].element_type = ReadFailure
    return ReadResult(expanded.lines, expanded[FAILURES])


def _can_split(pipeline: beam.Pipeline) -> bool:
    """`TestStream` runs on BundleBasedDirectRunner, which cannot stream a splittable DoFn."""
    is_streaming = pipeline.options.view_as(StandardOptions).streaming
    return not (is_streaming and may_be_bundle_based(pipeline))
