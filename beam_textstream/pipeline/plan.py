"""Cuts large files into ranges, surveying those that need it. Only summaries are shuffled."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.pvalue import AsIter, AsMultiMap, TaggedOutput
from apache_beam.runners.direct import direct_runner
from apache_beam.transforms import trigger, window

from beam_textstream.pipeline.restriction import Task
from beam_textstream.pipeline.worker import Setup, StageFn
from beam_textstream.plan import index, planning
from beam_textstream.plan.planning import Plan
from beam_textstream.plan.survey import Summary, Survey

TASKS, SURVEYS, AWAITING = "tasks", "surveys", "awaiting"


@dataclasses.dataclass(frozen=True, repr=False)
class _Job:
    """One piece of a plan's survey, or all of it."""

    plan: Plan
    survey: Survey
    piece: int | None = None

    @property
    def key(self) -> str:
        """The same for two matches of one version, whose summaries are the same too."""
        file, layout, _ = self.survey
        return f"{index.survey_id(file, layout)} {file.stat.size} {file.stat.version}"


class CutLargeFiles(beam.PTransform):
    """Takes `Pack`s of large files and the sizes of all files. Gives PCollections of `Task`s.

    The sizes and summaries come back as side inputs in the global window. A file never goes
    through a `GroupByKey`, which would move its timestamp and merge its sessions.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self._setup = setup

    def expand(self, inputs: Any) -> Any:
        large, sizes = inputs
        setup = self._setup
        is_streaming = large.pipeline.options.view_as(StandardOptions).streaming
        is_batch = large.is_bounded and not is_streaming

        job_sizes = None
        if is_batch and setup.options.split_compressed == "auto":
            job_sizes = AsIter(in_one_window(sizes, "Sizes"))
        plan = beam.ParDo(PlanFn(setup), is_batch, job_sizes)
        planned = large | "Plan" >> plan.with_outputs(SURVEYS, AWAITING, main="tasks")
        surveyed = (
            planned[SURVEYS]
            | "SpreadSurveys" >> beam.Reshuffle()
            | "Survey" >> beam.ParDo(SurveyFn(setup)).with_outputs(TASKS, main="summaries")
        )
        if not is_batch:
            return [planned.tasks, surveyed[TASKS]]
        summaries = in_one_window(surveyed.summaries, "Summaries")
        summaries.element_type = beam.typehints.KV[str, Any]
        joined = planned[AWAITING] | "Join" >> beam.ParDo(JoinFn(setup), AsMultiMap(summaries))
        return [planned.tasks, surveyed[TASKS], joined]


def may_be_bundle_based(pipeline: beam.Pipeline) -> bool:
    direct = (direct_runner.BundleBasedDirectRunner, direct_runner.SwitchingDirectRunner)
    return isinstance(pipeline.runner, direct)


def in_one_window(values: beam.PCollection, name: str) -> beam.PCollection:
    # Given one of a step's several outputs as a side input, BundleBasedDirectRunner may read
    # another. So there the extra step stays, even where it changes nothing.
    if values.windowing.is_default() and not may_be_bundle_based(values.pipeline):
        return values
    return values | f"{name}InOneWindow" >> beam.WindowInto(
        window.GlobalWindows(),
        trigger=trigger.DefaultTrigger(),
        accumulation_mode=trigger.AccumulationMode.DISCARDING,
    )


class _CuttingFn(StageFn):
    def _tasks(self, plan: Plan, summaries: Iterable[Summary] = ()) -> Iterator[Task]:
        plan = planning.complete(plan, self._context, summaries)
        self._report()
        return (Task([each]) for each in planning.cut(plan, self._options))


class PlanFn(_CuttingFn):
    def start_bundle(self) -> None:
        self._job_bytes = 0

    def process(self, pack: Any, is_batch: bool, job_sizes: Any) -> Any:
        if job_sizes is not None and not self._job_bytes:
            self._job_bytes = sum(job_sizes)
        for plan in planning.plans(
            pack.files, self._job_bytes or pack.matched_bytes, self._context
        ):
            if (survey := plan.survey) is None:
                yield from self._tasks(plan)
            elif is_batch and len(survey.pieces) > 1:
                yield TaggedOutput(AWAITING, _Job(plan, survey))
                for piece in survey.pieces:
                    yield TaggedOutput(SURVEYS, _Job(plan, survey, piece))
            else:
                survey = survey._replace(step=plan.file.stat.size)
                yield TaggedOutput(SURVEYS, _Job(plan._replace(survey=survey), survey))
        self._report()


class SurveyFn(_CuttingFn):
    def process(self, job: Any) -> Any:
        if job.piece is None:
            yield from (TaggedOutput(TASKS, task) for task in self._tasks(job.plan))
        else:
            summary = job.survey.summarize(job.piece, self._context)
            self._report()
            yield job.key, summary


class JoinFn(_CuttingFn):
    def process(self, job: Any, summaries: Any) -> Any:
        yield from self._tasks(job.plan, summaries[job.key])
