"""Beam is imported only by those who use it, and our types work with it in any order."""

import re
import subprocess
import sys

import pytest
from packaging.version import Version

from tests.support.servers import ROOT

CODERS = """
import pickle
import beam_textstream as ours
line = ours.Line("a", "f", 0, 1, {"n": 1})
failure = ours.ReadFailure("k", "f", 0, 1, "decode", "bad", b"x", {})
for record in (line, failure):
    coder = beam.coders.registry.get_coder(type(record))
    for again in (coder.decode(coder.encode(record)), pickle.loads(pickle.dumps(record))):
        assert (type(again), again) == (type(record), record)
assert type(beam.coders.registry.get_coder(ours.LineRow)) is beam.coders.RowCoder
print(ours.ReadFromTextStream.__name__, ours.arrow_schema().names[0])
"""


def output_of(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_local_reading_imports_nothing_heavy(put):
    code = """
import sys
from beam_textstream import LineReader
from beam_textstream.cli.main import main
print(next(LineReader(sys.argv[1])).text, flush=True)
main(["cat", sys.argv[1]])
print(*{"apache_beam", "pyarrow", "fsspec", "boto3"} & set(sys.modules))
"""
    assert output_of(code, put("f", "a\n")) == "a\na\n\n"


@pytest.mark.parametrize(
    "imports",
    [
        "import beam_textstream, apache_beam as beam",
        "import apache_beam as beam, beam_textstream",
        "import beam_textstream.pipeline.coders, apache_beam as beam",
    ],
)
def test_coders_and_pickles(imports):
    assert output_of(imports + CODERS) == "ReadFromTextStream key\n"


def test_the_oldest_environment_has_every_lower_bound():
    bounds = re.findall(r'"([\w-]+)(?:\[.*?\])?>=([\d.]+)', (ROOT / "setup.py").read_text())
    pins = re.findall(r"(?m)^([\w-]+)==([\d.]+)", (ROOT / ".ci" / "oldest.txt").read_text())
    assert {(name, Version(v)) for name, v in bounds} == {(name, Version(v)) for name, v in pins}
