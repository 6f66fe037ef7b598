"""The graph behind every transform: a step or two for each of find, plan, read and output."""

from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.pvalue import AsList, PBegin

from beam_textstream.find.sources import Source
from beam_textstream.incremental.bookmark import Bookmark, bookmark_of
from beam_textstream.options import Options
from beam_textstream.output.form import Form
from beam_textstream.pipeline import coders, incremental
from beam_textstream.pipeline.find import LARGE, PACKS, MatchFn
from beam_textstream.pipeline.output import FAILURES, PROGRESS, ExpandFn, RestampFn
from beam_textstream.pipeline.plan import CutLargeFiles, in_one_window, may_be_bundle_based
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
    setup, bookmark, pipeline = Setup(options), bookmark_of(options), upstream.pipeline
    if options.follow is not None:
        follow = incremental.Follow(setup, _all_sources(upstream, given))
        return _expand(pipeline | beam.Impulse() | follow, setup, form)[0]
    if bookmark is not None:
        return _read_new(upstream, setup, form, given, bookmark)
    sources = upstream if given is None else pipeline | beam.Impulse()
    match = beam.ParDo(MatchFn(setup, shuffles, given))
    matched = sources | "Match" >> match.with_outputs(PACKS, LARGE, main="sizes")
    batches = _read(matched, setup, shuffles)
    if given is None:
        batches |= "Restamp" >> beam.ParDo(RestampFn())
    return _expand(batches, setup, form)[0]


def _read_new(
    upstream: Any, setup: Setup, form: Form, given: list[Source] | None, bookmark: Bookmark
) -> ReadResult:
    pipeline = upstream.pipeline
    if incremental.proposal_in(pipeline, bookmark.folder):
        raise ValueError(f"{bookmark!r} is used twice in this pipeline; give each read its own")
    match_fn = incremental.MatchNewFn(setup, bookmark, bookmark.prepare(setup.options))
    match = beam.ParDo(match_fn, _all_sources(upstream, given))
    tags = (PACKS, LARGE, incremental.RUN, incremental.KEPT)
    matched = pipeline | beam.Impulse() | "Match" >> match.with_outputs(*tags, main="sizes")
    result, progress = _expand(_read(matched, setup, shuffles=True), setup, form)
    state = (matched[incremental.RUN], matched[incremental.KEPT], progress)
    _ = state | "Propose" >> incremental.Propose(bookmark)
    return result


def _all_sources(upstream: Any, given: list[Source] | None) -> Any:
    """What is new can be told only from all the files together."""
    if given is not None:
        return given
    if not upstream.is_bounded or not upstream.windowing.is_default():
        raise ValueError("bookmark and follow need sources that are bounded, and not in windows")
    return AsList(in_one_window(upstream, "Sources"))


def _read(matched: Any, setup: Setup, shuffles: bool) -> beam.PCollection:
    tasks = matched[PACKS]
    if shuffles:
        ranges = (matched[LARGE], matched.sizes) | "Cut" >> CutLargeFiles(setup)
        tasks = [tasks, *ranges] | "Gather" >> beam.Flatten() | "SpreadTasks" >> beam.Reshuffle()
    read_fn = ReadBlocksFn if shuffles and _can_split(tasks.pipeline) else ReadWholeTasksFn
    return tasks | "ReadBlocks" >> beam.ParDo(read_fn(setup))


def _expand(batches: Any, setup: Setup, form: Form) -> tuple[ReadResult, beam.PCollection]:
    expand = beam.ParDo(ExpandFn(setup, form)).with_outputs(FAILURES, PROGRESS, main="lines")
    expanded = batches | "Expand" >> expand
    # Not `with_output_types`: Beam's runtime checks would hold failures to the lines' type.
    expanded.lines.element_type = coders.element_type(form.element_type, batches.pipeline)
    expanded[FAILURES].element_type = coders.element_type(ReadFailure, batches.pipeline)
    return ReadResult(expanded.lines, expanded[FAILURES]), expanded[PROGRESS]


def _can_split(pipeline: beam.Pipeline) -> bool:
    """`TestStream` runs on BundleBasedDirectRunner, which cannot stream a splittable DoFn."""
    is_streaming = pipeline.options.view_as(StandardOptions).streaming
    return not (is_streaming and may_be_bundle_based(pipeline))
