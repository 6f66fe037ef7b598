"""Planning huge jobs makes no oversized element."""

import pickle

import pytest
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindow

from beam_textstream.compression.codec import Entry
from beam_textstream.options import Options
from beam_textstream.reader import planning, survey
from beam_textstream.reader.context import Context
from beam_textstream.reader.matching import match
from beam_textstream.reader.model import Position
from beam_textstream.reader.spans import Outcome, Span
from beam_textstream.sources import Source
from beam_textstream.storage import registry
from beam_textstream.transforms.match import MatchFn
from beam_textstream.transforms.restriction import Stretch, Task
from tests.support.driver import run_stretch
from tests.support.simulated import LINE, SimulatedStore


def test_a_10_tb_object(monkeypatch):
    size, options = 10**13, Options()
    monkeypatch.setattr(registry, "open_store", lambda *_: SimulatedStore(1, size))
    context = Context(options)
    plan = planning.plan(next(next(match([Source("sim://bucket/*")], context))), size, context)

    def counted(piece):
        """What surveying the piece would find, by arithmetic."""
        lines = piece.stop // len(LINE) - piece.start // len(LINE)
        span = Span(
            piece.stop - piece.start, 0, {b"": Outcome(b"", lines)}, b"", Entry(8 * piece.stop)
        )
        return survey.Summary(piece.start, Entry(8 * piece.start), (span,))

    summaries = list(map(counted, plan.pieces()))
    assert len(pickle.dumps(summaries)) < 5_000_000
    parts = list(planning.cut(planning.complete(plan, summaries, context), options))
    assert [part.start for part in parts[1:]] + [size] == [part.stop for part in parts]
    assert max(len(pickle.dumps(Task((part,)))) for part in parts) < 2000
    assert context.counters.drain()["bytes_stored"] < 10**6

    start = parts[-1].start
    first = Stretch(Position(0), Position(0, start + 100), 0, 100)
    ((_, line),), _ = run_stretch(Task((parts[-1],)), first, options)
    offset = -(-start // 100) * 100
    assert (line.offset, line.line_number) == (offset, offset // 100 + 1)


@pytest.mark.parametrize("count", [30_000, pytest.param(10**7, marks=pytest.mark.long)])
def test_names_stream_through_in_bounded_packs(monkeypatch, count):
    store = SimulatedStore(count, 1000)
    monkeypatch.setattr(registry, "open_store", lambda *_: store)
    matcher = MatchFn(Options(), "test", cuts=True)
    matcher.start_bundle()
    assert list(matcher.process("sim://bucket/*", 0, GlobalWindow())) == []
    packed = 0
    for output in matcher.finish_bundle():
        if not isinstance(output, TaggedOutput):
            packed += len(output.value.parts)
            assert store.listed - packed <= 2000
            assert len(pickle.dumps(output.value)) < 1_000_000
    assert packed == count
