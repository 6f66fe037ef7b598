"""Plays the runner: calls the real DoFns and trackers, and cuts the work when it is told to."""

import dataclasses
import pickle
import random
from collections import Counter
from unittest import mock

from apache_beam.pvalue import TaggedOutput
from apache_beam.runners.sdf_utils import ThreadsafeRestrictionTracker
from apache_beam.transforms.window import GlobalWindow

from beam_textstream.context import Context
from beam_textstream.options import Options
from beam_textstream.pipeline import expand, match, splittable, worker
from beam_textstream.pipeline.engine import Elements
from beam_textstream.pipeline.restriction import StretchCoder, Task
from beam_textstream.pipeline.spread import keyed
from beam_textstream.pipeline.tracker import StretchTracker
from beam_textstream.pipeline.worker import Setup
from beam_textstream.plan import planning, survey

FRACTIONS = (0, 0, 0, 0.01, 0.3, 0.5, 0.5, 0.99)


@dataclasses.dataclass
class Result:
    elements: list = dataclasses.field(default_factory=list)
    failures: list = dataclasses.field(default_factory=list)
    counts: Counter = dataclasses.field(default_factory=Counter)
    tasks: list = dataclasses.field(default_factory=list)
    cuts: int = 0

    @property
    def positions(self):
        return [(line.text, line.offset, line.line_number) for _, line in self.elements]

    @property
    def texts(self):
        return [line.text for _, line in self.elements]


class _MeddledTracker(ThreadsafeRestrictionTracker):
    """Asks for a split just before a claim, which is the worst moment, or just after it."""

    def __init__(self, stretch, ask):
        super().__init__(StretchTracker(stretch))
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
    result, chance = Result(), random.Random(seed)

    def count(name, amount=1):
        result.counts[name] += amount

    def ask():
        if seed is not None and chance.random() < split_rate:
            return chance.choice(FRACTIONS)

    with (
        mock.patch.object(worker, "count", count),
        mock.patch.object(expand, "count", count),
        mock.patch.object(splittable, "FIRST_BLOCK_BYTES", block or 2**18),
        mock.patch.object(splittable, "_paced", lambda *_: block or 2**18),
    ):
        result.tasks = plan_tasks(source, options, count)
        for task in result.tasks:
            pending = [task.whole()]
            while pending:
                outputs, tracker = run_stretch(task, pending.pop(0), options, ask)
                if tracker.residuals:
                    counts = result.counts.copy()
                    again, _ = run_stretch(task, tracker.current_restriction(), options)
                    assert _comparable(again) == _comparable(outputs)
                    result.counts = counts
                pending[:0] = tracker.residuals
                result.cuts += len(tracker.residuals)
                for output in outputs:
                    if isinstance(output, TaggedOutput):
                        result.failures.append(output.value)
                    else:
                        result.elements.append(output)
    return result


def plan_tasks(source, options, count=lambda *_: None):
    matcher, context = match.MatchFn(Setup(options), cuts=True), Context(options)
    matcher.start_bundle()
    outputs = [*matcher.process(source, 0, GlobalWindow()), *matcher.finish_bundle()]
    tagged = [output for output in outputs if isinstance(output, TaggedOutput)]
    job_bytes = sum(each.value for each in outputs if not isinstance(each, TaggedOutput))
    tasks = [each.value.value[1] for each in tagged if each.tag == match.PACKS]
    for file in (f for each in tagged if each.tag == match.LARGE for f in each.value.value.files):
        plan = planning.plan(file, job_bytes, context)
        pieces = list(plan.pieces())
        summaries = [survey.survey_piece(each, context) for each in pieces if len(pieces) > 1]
        plan = planning.complete(plan, summaries, context)
        tasks += [Task((part,)) for part in planning.cut(plan, options)]
    for name, amount in context.counters.drain().items():
        count(name, amount)
    return pickle.loads(pickle.dumps(tasks))


def run_stretch(task, stretch, options, ask=lambda: None):
    tracker = _MeddledTracker(StretchCoder().decode(StretchCoder().encode(stretch)), ask)
    expander = expand.ExpandFn(options, Elements.of(options).shape)
    items = splittable.ReadBlocksFn(Setup(options)).process(keyed(task), tracker)
    outputs = [output for item in items for output in expander.process(item)]
    tracker.check_done()
    return outputs, tracker


def _comparable(outputs):
    flat = []
    for output in outputs:
        if isinstance(output, TaggedOutput):
            flat.append(output.value)
        else:
            flat += output.to_pylist() if hasattr(output, "to_pylist") else [output]
    return flat


def at_every_cut(source, size, **options):
    """Reads with many range sizes, block sizes and splits, and returns the one result."""
    first = drive(source, **options)
    sizes = sorted({*range(1, min(size, 12) + 1), size // 3 + 1, size // 2 + 1, size + 1})
    for seed, bundle in enumerate(sizes):
        for block in (1, 5) if size < 500 else (size // 7,):
            other = drive(source, seed=seed, block=block, desired_bundle_size=bundle, **options)
            assert (other.elements, other.failures) == (first.elements, first.failures)
    return first
