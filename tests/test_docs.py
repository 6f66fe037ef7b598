"""The examples in the manual run, and its links and tables match the code."""

import gzip
import re
import shlex

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import ReadOptions
from beam_textstream.cli.main import main
from tests.support.pipelines import FN_RUNNER
from tests.support.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.fixture
def sample_folder(put, tmp_path, monkeypatch):
    put("logs/app.log", "started\nERROR no disk\n")
    put("logs/old.log.gz", gzip.compress(b"ERROR no luck\nstopped\n"))
    put("orders.csv", 'id,note\n1,"two\nlines"\n')
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples(code, sample_folder, monkeypatch, capsys):
    pipeline = beam.Pipeline
    options = PipelineOptions([f"--runner={FN_RUNNER}"])
    monkeypatch.setattr(beam, "Pipeline", lambda: pipeline(options=options))
    exec(code, {"__name__": "example"})
    assert bool(capsys.readouterr().out) == ("print" in code)


@pytest.mark.parametrize("session", examples("console"))
def test_command_examples(session, sample_folder, capfd):
    for line in session.splitlines():
        assert main(shlex.split(line.removeprefix("$ beam-textstream "))) == 0
        assert capfd.readouterr().out


@pytest.mark.parametrize("snippet", examples("yaml"))
def test_yaml_examples_are_part_of_the_job_that_is_run(snippet):
    assert snippet in (ROOT / "pipelines" / "errors_by_file.yaml").read_text()


def test_every_option_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [
        name for name in ReadOptions.__annotations__ if f"\n| `{name}` |" not in reference
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
