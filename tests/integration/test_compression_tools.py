"""Files that the real tools wrote equal their plain twins, at every access point and split."""

import subprocess

import pytest

from beam_textstream.plan import survey
from tests.support.driver import drive
from tests.support.samples import prose, quoted_csv
from tests.support.servers import tool

pytestmark = pytest.mark.integration

# Each command, and the fewest ranges that its output must be cut into.
COMMANDS = {
    "gzip -1": 4,
    "gzip -9": 4,
    "gzip --rsyncable": 4,
    "pigz -0": 4,
    "pigz -6": 4,
    "pigz -9 --independent": 4,
    "pigz --huffman": 4,
    "bgzip -l 0": 4,
    "bgzip -l 6": 4,
    "bzip2 -1": 4,
    "bzip2 -9": 3,
    "pbzip2 -1 -b3": 4,
    "zstd -3": 4,
    "zstd -12 --long=27 --no-check": 4,
    "zstd --long=31": 4,
    "pzstd -1 -p2": 4,
    "xz -0 -T2 --block-size=300KiB": 4,
    "xz -1 -T1 --block-size=500KiB --check=sha256": 4,
    "xz -0 -T1": 1,
    "lz4 -1": 4,
    "lz4 -9 -BD -B4 -BX": 4,
}
CONTENTS = {
    "long lines": ((prose(14_000) + prose(14_000, 1).replace("\n", " ") + "\nend").encode(), {}),
    "utf-16": (prose(14_000).encode("utf-16"), {}),
    "quoted csv": (quoted_csv(45_000).encode(), {"quotechar": '"'}),
}


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("command", COMMANDS)
def test_it_equals_its_plain_twin(put, monkeypatch, command, content):
    monkeypatch.setattr(survey, "SMALLEST_COMPRESSED_PIECE", 100_000)
    (data, options), (program, *flags) = CONTENTS[content], command.split()
    stored = subprocess.run(
        [tool(program), *flags, "-c"], input=data, capture_output=True, check=True
    )
    expected = drive(put("plain", data), **options).positions
    path = put("f", stored.stdout)

    at_every_point = drive(path, desired_bundle_size=1, **options)
    assert at_every_point.positions == expected
    assert len(at_every_point.tasks) >= COMMANDS[command]

    split = drive(
        path, split_compressed=True, desired_bundle_size=1_500_000, seed=4, block=150_000, **options
    )
    assert split.positions == expected
    assert split.cuts

    cut = drive(
        put("cut", stored.stdout[:-40]), desired_bundle_size=10**5, dead_letters=True, **options
    )
    assert cut.positions == expected[: len(cut.positions)]
    assert [failure.kind for failure in cut.failures] == ["corrupt"]
