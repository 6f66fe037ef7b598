"""The graph behind every transform: a step or two for each of find, plan, read and output."""

from typing import NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.pvalue import PBegin
from apache_beam.typehints.typehints import normalize

from beam_textstream.find.sources import Source
from beam_textstream.options import Options
from beam_textstream.output.form import Form
from beam_textstream.pipeline.find import LARGE, PACKS, MatchFn
from beam_textstream.pipeline.output import FAILURES, ExpandFn, RestampFn
from beam_textstream.pipeline.plan import CutLargeFiles, may_be_bundle_based
from beam_textstream.pipeline.read import ReadBlocksFn, ReadWholeTasksFn
from beam_textstream.pipeline.worker import Setup
from beam_textstream.records import ReadFailure


class ReadResult(NamedTuple):
    """What a transform gives after `with_exception_handling`."""

    good: beam.PCollection
    bad: beam.PCollection


def read(
    upstream: beam.PCollection | PBegin,
    options: Options,
    form: Form,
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
        tasks = [tasks, *ranges] | "Gather" >> beam.Flatten() | "SpreadTasks" >> beam.Reshuffle()
    read_fn = ReadBlocksFn if shuffles and _can_split(sources.pipeline) else ReadWholeTasksFn
    batches = tasks | "ReadBlocks" >> beam.ParDo(read_fn(setup))
    if given is None:
        batches |= "Restamp" >> beam.ParDo(RestampFn())
    expand = beam.ParDo(ExpandFn(setup, form))
    expanded = batches | "Expand" >> expand.with_outputs(FAILURES, main="lines")
    # Not `with_output_types`: Beam's runtime checks would hold failures to the lines' type.
    expanded.lines.element_type = normalize(form.element_type)
    expanded[FAILURES].element_type = ReadFailure
    return ReadResult(expanded.lines, expanded[FAILURES])


def _can_split(pipeline: beam.Pipeline) -> bool:
    """`TestStream` runs on BundleBasedDirectRunner, which cannot stream a splittable DoFn."""
    is_streaming = pipeline.options.view_as(StandardOptions).streaming
    return not (is_streaming and may_be_bundle_based(pipeline))
