"""Retries, splits, checkpoints and store faults, together."""

import random
from itertools import islice

import pytest

from beam_textstream.options import Options
from beam_textstream.reader import survey
from beam_textstream.storage import readahead, registry
from beam_textstream.storage.local import LocalStore
from beam_textstream.transforms.splittable import ReadBlocksFn
from beam_textstream.transforms.tracker import StretchTracker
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
    reader = ReadBlocksFn(options, "test")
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
    blocks = [batch.block.data for claimed in again for batch in claimed.items]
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
