"""Plays the runner: calls the real DoFns and trackers, and cuts the work when it is told to."""

import dataclasses
import pickle
import random
from collections import Counter, defaultdict
from unittest import mock

from apache_beam.pvalue import TaggedOutput
from apache_beam.runners.sdf_utils import ThreadsafeRestrictionTracker
from apache_beam.transforms.window import GlobalWindow

from beam_textstream.find.sources import SourceReader
from beam_textstream.incremental.bookmark import bookmark_of
from beam_textstream.inference import with_schema
from beam_textstream.options import Options
from beam_textstream.output.forms import form_for
from beam_textstream.pipeline import find, incremental, output, plan, read, worker
from beam_textstream.pipeline.restriction import ReadRestrictionCoder
from beam_textstream.pipeline.tracker import ReadTracker
from beam_textstream.pipeline.worker import Setup

FRACTIONS = (0, 0, 0, 0.01, 0.3, 0.5, 0.5, 0.99)


@dataclasses.dataclass
class Result:
    elements: list = dataclasses.field(default_factory=list)
    failures: list = dataclasses.field(default_factory=list)
    counts: Counter = dataclasses.field(default_factory=Counter)
    tasks: list = dataclasses.field(default_factory=list)
    state: list = dataclasses.field(default_factory=list)
    cuts: int = 0

    @property
    def positions(self):
        return [(line.text, line.offset, line.line_number) for _, line in self.elements]

    @property
    def texts(self):
        return [line.text for _, line in self.elements]


class _MeddledTracker(ThreadsafeRestrictionTracker):
    """Asks for a split just before a claim, which is the worst moment, or just after it."""

    def __init__(self, restriction, ask):
        super().__init__(ReadTracker(restriction))
        self.residuals = []
        self._ask = ask

    def try_claim(self, position):
        self._meddle()
        claimed = super().try_claim(position)
        self._meddle()
        return claimed

    def _meddle(self):
        assert 0 <= self.current_progress().fraction_completed <= 1
        before, fraction = self.current_restriction(), self._ask()
        if fraction is not None and (split := self.try_split(fraction)):
            primary, residual = split
            assert before.start == primary.start < primary.stop == residual.start < before.stop
            assert min(primary.size, residual.size) >= 0
            assert primary.size + residual.size == before.size
            self.residuals.insert(0, residual)


def drive(source, *, seed=None, split_rate=0.3, block=None, dead_letters=False, **options):
    """Reads in source order. With a `seed`, it splits at random and runs each primary twice."""
    options = dataclasses.replace(Options.from_user(options), dead_letters=dead_letters)
    source = list(SourceReader(options).flatten(source))
    options, planned = with_schema(options, source), Result()
    with _counting(planned):
        tasks = plan_tasks(source, options, planned.state)
    result = read_tasks(tasks, options, seed=seed, split_rate=split_rate, block=block)
    result.counts += planned.counts
    if planned.state:
        run, *kept = planned.state
        incremental.propose(run, bookmark_of(options), kept + result.state)
    return result


def read_tasks(tasks, options, *, seed=None, split_rate=0.3, block=None):
    result, chance = Result(tasks=tasks), random.Random(seed)

    def ask():
        if seed is not None and chance.random() < split_rate:
            return chance.choice(FRACTIONS)

    with (
        _counting(result),
        mock.patch.object(read, "FIRST_BLOCK_BYTES", block or 2**18),
        mock.patch.object(read, "_paced", lambda *_: block or 2**18),
    ):
        for task in tasks:
            pending = [task.whole()]
            while pending:
                outputs, tracker = run_restriction(task, pending.pop(0), options, ask)
                if tracker.residuals:
                    counts = result.counts.copy()
                    again, _ = run_restriction(task, tracker.current_restriction(), options)
                    assert _comparable(again) == _comparable(outputs)
                    result.counts = counts
                pending[:0] = tracker.residuals
                result.cuts += len(tracker.residuals)
                result.elements += _tagged(outputs, None)
                result.failures += _tagged(outputs, output.FAILURES)
                result.state += _tagged(outputs, output.PROGRESS)
    return result


def _counting(result):
    return mock.patch.object(worker, "count", lambda name, n=1: result.counts.update({name: n}))


def plan_tasks(source, options, state=None):
    """Runs the DoFns that come before reading, wired as the graph wires them.

    Under a bookmark, the run and what it keeps are added to `state`.
    """
    setup, bookmark = Setup(options), bookmark_of(options)
    matcher, planner, impulse = find.MatchFn(setup, cuts=True), plan.PlanFn(setup), ()
    if bookmark:
        matcher, impulse = incremental.MatchNewFn(setup, bookmark, bookmark.prepare(options)), [b""]
    matcher.start_bundle()
    planner.start_bundle()
    matched = [*matcher.process(*impulse, source, 0, GlobalWindow()), *matcher.finish_bundle()]
    if bookmark:
        state += _tagged(matched, incremental.RUN) + _tagged(matched, incremental.KEPT)
    sizes = [each.value for each in _tagged(matched, None)]
    tasks = [each.value for each in _tagged(matched, find.PACKS)]
    for pack in _tagged(matched, find.LARGE):
        planned = list(planner.process(pack.value, True, sizes))
        jobs = _tagged(planned, plan.SURVEYS)
        surveyed = [each for job in jobs for each in plan.SurveyFn(setup).process(job)]
        summaries = defaultdict(list)
        for key, summary in _tagged(surveyed, None):
            summaries[key].append(summary)
        ranges = _tagged(planned, None) + _tagged(surveyed, plan.TASKS)
        for job in _tagged(planned, plan.AWAITING):
            ranges += plan.JoinFn(setup).process(job, summaries)
        order = [file.path for file in pack.value.files]
        tasks += sorted(ranges, key=lambda task: order.index(task.ranges[0].file.path))
    return pickle.loads(pickle.dumps(tasks))


def run_restriction(task, restriction, options, ask=lambda: None):
    """Returns the elements and tagged outputs of one restriction, and its tracker."""
    tracker = _MeddledTracker(
        ReadRestrictionCoder().decode(ReadRestrictionCoder().encode(restriction)), ask
    )
    setup, outputs = Setup(options), []
    expander = output.ExpandFn(setup, form_for(options))
    for each in read.ReadBlocksFn(setup).process(task, tracker):
        outputs += [each] if isinstance(each, TaggedOutput) else expander.process(each)
    tracker.check_done()
    return outputs, tracker


def _tagged(outputs, tag):
    if tag is None:
        return [each for each in outputs if not isinstance(each, TaggedOutput)]
    return [each.value for each in outputs if isinstance(each, TaggedOutput) and each.tag == tag]


def _comparable(outputs):
    flat = []
    for each in _tagged(outputs, None):
        flat += each.to_pylist() if hasattr(each, "to_pylist") else [each]
    return flat, _tagged(outputs, output.FAILURES)


def at_every_cut(source, size, **options):
    """Reads with many range sizes, block sizes and splits, and returns the one result."""
    first = drive(source, **options)
    sizes = sorted({*range(1, min(size, 12) + 1), size // 3 + 1, size // 2 + 1, size + 1})
    for seed, bundle in enumerate(sizes):
        for block in (1, 5) if size < 500 else (size // 7,):
            other = drive(source, seed=seed, block=block, desired_bundle_size=bundle, **options)
            assert (other.elements, other.failures) == (first.elements, first.failures)
    return first
