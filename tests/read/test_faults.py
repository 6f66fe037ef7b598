"""Retries, splits, checkpoints and store faults, together."""

import random
from itertools import islice
from pathlib import Path

import pytest

from beam_textstream.options import Options
from beam_textstream.pipeline.read import ReadBlocksFn
from beam_textstream.pipeline.tracker import StretchTracker
from beam_textstream.pipeline.worker import Setup
from beam_textstream.plan import survey
from beam_textstream.storage import readahead, registry
from beam_textstream.storage.local import LocalStore
from tests.support.driver import drive, plan_tasks, run_stretch
from tests.support.oracle import naive_read
from tests.support.samples import COMPRESSORS, in_members, prose, quoted_csv


class FlakyStore(LocalStore):
    """Local files as a remote store, where one request in five fails before or in its body."""

    is_remote = True

    def __init__(self, seed):
        self._chance = random.Random(seed)

    def _maybe_fail(self):
        if self._chance.random() < 0.2:
            raise ConnectionResetError

    def stat(self, path):
        self._maybe_fail()
        return super().stat(path.removeprefix("flaky://"))._replace(path=path)

    def read(self, stat, start, stop):
        (data,) = super().read(stat._replace(path=stat.path.removeprefix("flaky://")), start, stop)
        cut = self._chance.randint(0, max(len(data) - 1, 0))
        yield data[:cut]
        self._maybe_fail()
        yield data[cut:]


def test_a_bundle_that_fails_after_splits_gives_the_same_lines_again(put):
    text, options = prose(9000), Options()
    (task,) = plan_tasks(put("f", text), options)
    reader = ReadBlocksFn(Setup(options))
    tracker = StretchTracker(task.whole())
    attempt = reader.process(task, tracker)
    residuals = []
    for _ in islice(attempt, 1):
        residuals = [tracker.try_split(0.8)[1], tracker.try_split(0.7)[1]]
    next(attempt)
    with pytest.raises(MemoryError):
        attempt.throw(MemoryError())

    stretches = [tracker.current_restriction(), *reversed(residuals)]
    lines = [line for each in stretches for _, line in run_stretch(task, each, options)[0]]
    assert [(line.text, line.offset, line.line_number) for line in lines] == naive_read(text)
    # A runner may also forget the splits, and give the whole to the same DoFn again.
    again = reader.process(task, StretchTracker(task.whole()))
    blocks = [batch.content.data for claimed in again for batch in claimed.batches]
    assert b"".join(blocks) == text.encode()


@pytest.mark.parametrize(
    "seeds",
    [
        range(100),
        *(
            pytest.param(range(n, n + 1000), marks=pytest.mark.long)
            for n in range(100, 10_100, 1000)
        ),
    ],
    ids=str,
)
def test_random_schedules_lose_and_repeat_nothing(put, monkeypatch, seeds):
    monkeypatch.setattr("beam_textstream.storage.client.FIRST_DELAY_SECONDS", 0)
    monkeypatch.setattr(survey, "SMALLEST_COMPRESSED_PIECE", 300)
    monkeypatch.setattr(readahead, "FETCH_BYTES", 4000)
    cuts = retries = 0
    for seed in seeds:
        chance = random.Random(seed)
        monkeypatch.setattr(registry, "open_store", lambda *_, seed=seed: FlakyStore(seed))
        options = chance.choice(
            [{}, {"quotechar": '"'}, {"delimiter": "\n,"}, {"skip_header_lines": 2}]
        )
        encoding = chance.choice(["utf-8", "utf-8", "utf-16-le"])
        mark = "\ufeff".encode(encoding)
        sources, expected = [], []
        for number in range(chance.randint(1, 2)):
            text, suffix = (
                quoted_csv(chance.randint(0, 16), seed + number),
                chance.choice([*COMPRESSORS, "", "", ""]),
            )
            data = in_members(COMPRESSORS.get(suffix, bytes), mark + text.encode(encoding), 250)
            sources.append(f"flaky://{put(f'{number}.{suffix}', data)}")
            expected += [
                (sources[-1], *line) for line in naive_read(text, encoding, mark, **options)
            ]
        result = drive(
            sources,
            seed=seed,
            split_rate=0.35,
            block=chance.choice([100, 400]),
            desired_bundle_size=chance.choice([300, 1000, 10**6]),
            max_retries=30,
            **options,
        )
        found = [(key, line.text, line.offset, line.line_number) for key, line in result.elements]
        assert sorted(found) == sorted(expected), seed
        cuts, retries = cuts + result.cuts, retries + result.counts["retries"]
    assert min(cuts, retries) > len(seeds)


class PacketStore(FlakyStore):
    """Never fails, but hands over another kind of buffer, a packet at a time or all at once."""

    def __init__(self, kind, packet_bytes):
        self._kind, self._packet_bytes = kind, packet_bytes

    def _maybe_fail(self):
        pass

    def read(self, stat, start, stop):
        data = Path(stat.path.removeprefix("flaky://")).read_bytes()[start:stop]
        for at in range(0, len(data), self._packet_bytes):
            yield self._kind(data[at : at + self._packet_bytes])


@pytest.mark.parametrize("packet_bytes", [1448, 2**30])
@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_any_buffer_from_a_store_is_read_whole_in_big_blocks(put, monkeypatch, kind, packet_bytes):
    text, options = "123456789\n" * 400_000, Options()
    monkeypatch.setattr(registry, "open_store", lambda *_: PacketStore(kind, packet_bytes))
    (task,) = plan_tasks("flaky://" + put("f", text), options)
    claims = ReadBlocksFn(Setup(options)).process(task, StretchTracker(task.whole()))
    blocks = [batch.content.data for claimed in claims for batch in claimed.batches]
    assert b"".join(blocks) == text.encode()
    assert len(blocks) < 100


@pytest.mark.parametrize(("scheme", "sizes"), [("", [16, 4]), ("flaky://", [1] * 20)])
def test_a_tiny_file_never_waits_for_a_remote_one_to_share_its_claim(
    put, monkeypatch, scheme, sizes
):
    if scheme:
        monkeypatch.setattr(registry, "open_store", lambda *_: PacketStore(bytes, 100))
    options = Options()
    (task,) = plan_tasks([scheme + put(str(n), "a tiny file\n") for n in range(20)], options)
    claims = ReadBlocksFn(Setup(options)).process(task, StretchTracker(task.whole()))
    assert [len(claimed.batches) for claimed in claims] == sizes
