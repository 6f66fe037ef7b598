"""The package works away from the checkout, in an environment that has nothing else."""

import os
import subprocess
import sys
import venv

import pytest

from tests.support.pipelines import FN_RUNNER
from tests.support.servers import ROOT

pytestmark = [
    pytest.mark.integration,
    pytest.mark.xdist_group("packaging"),
    pytest.mark.timeout(1200),
]

JOB = """
import gzip, sys, importlib.resources
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from beam_textstream import ReadFromTextStream

with gzip.open("numbers.gz", "wt") as file:
    file.writelines(f"{n}\\n" for n in range(1, 400_001))
with beam.Pipeline(options=PipelineOptions(sys.argv[1:])) as pipeline:
    lines = pipeline | ReadFromTextStream("numbers.gz", desired_bundle_size=200_000) | beam.Values()
    right = lines | beam.Map(lambda line: int(line.text) == line.line_number)
    assert_that(right | beam.CombineGlobally(sum), equal_to([400_000]))
assert (importlib.resources.files("beam_textstream") / "py.typed").is_file()
"""


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    venv.create(folder / "env", with_pip=True)
    return folder


def install(requirement, folder):
    python = folder / "env" / "bin" / "python"
    call(python, "-m", "pip", "uninstall", "--yes", "beam-textstream", cwd=folder)
    call(python, "-m", "pip", "install", "--no-compile", requirement, cwd=folder)
    return python


def test_a_clean_worker_runs_the_sdist_that_beam_stages(elsewhere):
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.stager import Stager

    options = PipelineOptions([f"--setup_file={ROOT / 'setup.py'}", "--sdk_location=container"])
    (elsewhere / "staged").mkdir()
    Stager.create_job_resources(
        options, str(elsewhere / "staged"), log_submission_env_dependencies=False
    )
    (sdist,) = (elsewhere / "staged").glob("*.tar.gz")
    worker = install(sdist, elsewhere)

    # The job is built here, and only the worker's process is in the clean environment.
    command = f"{worker} -m apache_beam.runners.worker.sdk_worker_main"
    job = JOB.replace(
        "beam.Pipeline(options=PipelineOptions(sys.argv[1:]))",
        "beam.Pipeline(FnApiRunner(SubprocessSDKEnvironment(sys.argv[1])), PipelineOptions([]))",
    )
    imports = (
        "from apache_beam.runners.portability.fn_api_runner import FnApiRunner\n"
        "from apache_beam.transforms.environments import SubprocessSDKEnvironment\n"
    )
    call(sys.executable, "-c", imports + job, f"touch worker-ran && {command}", cwd=elsewhere)
    assert (elsewhere / "worker-ran").exists()


def test_a_wheel_built_from_the_sdist(elsewhere):
    call(sys.executable, "-m", "build", "--outdir", elsewhere / "dist", ROOT, cwd=elsewhere)
    (wheel,) = (elsewhere / "dist").glob("*.whl")
    python = install(wheel, elsewhere)
    call(python, "-c", JOB, f"--runner={FN_RUNNER}", cwd=elsewhere)
    assert (
        call(python.with_name("beam-textstream"), "cat", "numbers.gz", cwd=elsewhere)[:4]
        == "1\n2\n"
    )


def test_an_install_from_git(elsewhere):
    python = install(f"git+file://{ROOT}", elsewhere)
    call(python, "-c", JOB, f"--runner={FN_RUNNER}", cwd=elsewhere)
