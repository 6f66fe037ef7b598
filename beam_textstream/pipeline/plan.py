"""Cuts large files into ranges, surveying those that need it. Only summaries are shuffled."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.pvalue import AsIter, AsMultiMap, TaggedOutput
from apache_beam.runners.direct import direct_runner
from apache_beam.transforms import trigger, window

from beam_textstream.pipeline.match import LargeFiles
from beam_textstream.pipeline.restriction import Task
from beam_textstream.pipeline.spread import Keyed, Spread, keyed
from beam_textstream.pipeline.worker import Setup, StorageFn
from beam_textstream.plan import index, planning, survey
from beam_textstream.plan.planning import Plan
from beam_textstream.storage.pool import map_ahead

_TASKS, _SURVEYS, _AWAITING = "tasks", "surveys", "awaiting"


@dataclasses.dataclass(frozen=True, repr=False)
class _Survey:
    """One piece of a plan's survey, or all of it."""

    plan: Plan
    piece: survey.Piece | None = None

    @property
    def key(self) -> str:
        """The same for two matches of one version, whose summaries are the same too."""
        plan = self.plan
        assert plan.layout is not None
        stat = plan.file.stat
        return f"{index.survey_id(plan.file, plan.layout)} {stat.size} {stat.version}"


class CutLargeFiles(beam.PTransform):
    """Takes `LargeFiles` and the sizes of all matched files. Gives PCollections of keyed `Task`s.

    The sizes and summaries come back as side inputs in the global window. A file never goes
    through a `GroupByKey`, which would move its timestamp and merge its sessions.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self._setup = setup

    def expand(self, inputs: Any) -> Any:
        large, sizes = inputs
        setup = self._setup
        if not setup.options.may_survey:  # Each shuffle adds to the time that a job takes to start.
            return [large | "Plan" >> beam.ParDo(_PlanFn(setup))]
        is_streaming = large.pipeline.options.view_as(StandardOptions).streaming
        is_batch = large.is_bounded and not is_streaming

        job_sizes = None
        if is_batch and setup.options.split_compressed == "auto":
            job_sizes = AsIter(_in_one_window(sizes, "Sizes"))
        plan = beam.ParDo(_PlanFn(setup), is_batch, job_sizes)
        planned = large | "Plan" >> plan.with_outputs(_SURVEYS, _AWAITING, main="tasks")
        surveyed = (
            planned[_SURVEYS]
            | "SpreadSurveys" >> Spread()
            | "Survey" >> beam.ParDo(_SurveyFn(setup)).with_outputs(_TASKS, main="summaries")
        )
        if not is_batch:
            return [planned.tasks, surveyed[_TASKS]]
        summaries = _in_one_window(surveyed.summaries, "Summaries")
        summaries.element_type = beam.typehints.KV[str, Any]
        joined = planned[_AWAITING] | "Join" >> beam.ParDo(_JoinFn(setup), AsMultiMap(summaries))
        return [planned.tasks, surveyed[_TASKS], joined]


def may_be_bundle_based(pipeline: beam.Pipeline) -> bool:
    direct = (direct_runner.BundleBasedDirectRunner, direct_runner.SwitchingDirectRunner)
    return isinstance(pipeline.runner, direct)


def _in_one_window(values: beam.PCollection, name: str) -> beam.PCollection:
    # Given one of a step's several outputs as a side input, BundleBasedDirectRunner may read
    # another. So there the extra step stays, even where it changes nothing.
    if values.windowing.is_default() and not may_be_bundle_based(values.pipeline):
        return values
    return values | f"{name}InOneWindow" >> beam.WindowInto(
        window.GlobalWindows(),
        trigger=trigger.DefaultTrigger(),
        accumulation_mode=trigger.AccumulationMode.DISCARDING,
    )


class _CuttingFn(StorageFn):
    def _tasks(self, plan: Plan) -> Iterator[Keyed[Task]]:
        self._report()
        return (keyed(Task((part,))) for part in planning.cut(plan, self._options))


class _PlanFn(_CuttingFn):
    def start_bundle(self) -> None:
        self._job_bytes = 0

    def process(self, group: LargeFiles, is_batch: bool = False, job_sizes: Any = None) -> Any:
        if job_sizes is not None and not self._job_bytes:
            self._job_bytes = sum(job_sizes)
        context, job_bytes = self._context, self._job_bytes or group.matched_bytes
        plans = map_ahead(
            lambda file: planning.plan(file, job_bytes, context),
            group.files,
            self._options.io_threads,
            lambda file: context.storage.is_slow_to_read(file.stat),
        )
        for plan in plans:
            if plan.piece_bytes is None:
                yield from self._tasks(plan)
            elif not self._options.may_survey:  # The file's own encoding needs it.
                yield from self._tasks(planning.complete(plan, (), context))
            elif is_batch and plan.piece_bytes < plan.file.stat.size:
                yield TaggedOutput(_AWAITING, _Survey(plan))
                for piece in plan.pieces():
                    yield TaggedOutput(_SURVEYS, keyed(_Survey(plan, piece)))
            else:
                one_pass = plan._replace(piece_bytes=plan.file.stat.size)
                yield TaggedOutput(_SURVEYS, keyed(_Survey(one_pass)))
        self._report()


class _SurveyFn(_CuttingFn):
    def process(self, element: Any) -> Any:
        _, job = element
        if job.piece is None:
            tasks = self._tasks(planning.complete(job.plan, (), self._context))
            yield from (TaggedOutput(_TASKS, task) for task in tasks)
        else:
            summary = survey.survey_piece(job.piece, self._context)
            self._report()
            yield job.key, summary


class _JoinFn(_CuttingFn):
    def process(self, job: _Survey, summaries: Any) -> Any:
        yield from self._tasks(planning.complete(job.plan, summaries[job.key], self._context))
