"""The reader under the real `StatefulDataLoader`, with two workers.

PyTorch is big, so it may be kept apart: `TORCH_PYTHON` names an interpreter that has it.
"""

import json
import os
import subprocess
import sys

import pytest

from beam_textstream import LineReader
from tests.line_reader.support import numbered
from tests.support.servers import ROOT

pytestmark = pytest.mark.long


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.parametrize("options", [{}, {"shuffle": 1, "shuffle_bytes": 50_000}], ids=str)
def test_a_restored_loader_gives_the_same_rest(put, tmp_path, start_method, options):
    for name in "abc":
        put(name, numbered(name, 1500))
    python = os.environ.get("TORCH_PYTHON", sys.executable)
    arguments = [tmp_path, start_method, json.dumps(options)]
    command = [python, "-m", "tests.line_reader.torch_loader", *arguments]
    given = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)

    assert given["restored"] == given["rest"] != []
    lines = [line for batch in given["taken"] + given["restored"] for line in batch]
    assert sorted(lines) == sorted(LineReader(tmp_path, output="text"))
