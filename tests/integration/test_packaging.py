"""The package works away from the checkout, in an environment that has nothing else."""

import gzip
import io
import json
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support import buckets, servers
from tests.support.manual import EXAMPLE, write_samples
from tests.support.oracle import naive_read
from tests.support.pipelines import FN_RUNNER
from tests.support.samples import prose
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


@pytest.fixture(scope="module")
def wheel(elsewhere):
    call(sys.executable, "-m", "build", "--outdir", elsewhere / "dist", ROOT, cwd=elsewhere)
    (built,) = (elsewhere / "dist").glob("*.whl")
    return built


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_readme_from_a_clean_install(elsewhere, wheel, origin, tmp_path):
    python = install(wheel if origin == "wheel" else f"git+file://{ROOT}", elsewhere)
    call(python, "-c", JOB, f"--runner={FN_RUNNER}", cwd=tmp_path)
    command = python.with_name("beam-textstream")
    assert call(command, "cat", "numbers.gz", cwd=tmp_path)[:4] == "1\n2\n"

    write_samples(tmp_path)
    examples = re.findall(EXAMPLE.format("python"), (ROOT / "README.md").read_text(), re.S)
    assert examples
    for code, shown in examples:
        printed = call(
            python, "-c", code.replace("Pipeline()", f"Pipeline({FN_RUNNER!r})"), cwd=tmp_path
        )
        assert sorted(printed.splitlines()) == sorted(shown.splitlines())


def test_prism_with_a_pool_of_workers_that_have_only_the_wheel(elsewhere, wheel, tmp_path):
    """docs/runners.md gives these commands."""
    python = install(wheel, elsewhere)
    job = shutil.copy(ROOT / "tests" / "support" / "worker_job.py", tmp_path)
    text, more = prose(10_000), prose(3000, seed=1)
    events = [f"{n} failed" + "\n  at somewhere" * (n % 40) for n in range(2000)]
    orders = [[n, f"note\n{n * 7919 % 100_003}" if n % 3 else None, 2026] for n in range(60_000)]
    rows = "".join(
        f"{n},{f'{chr(34)}{note}{chr(34)}' if note else ''},2026-01-31\n" for n, note, _ in orders
    )
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(50):
            archive.writestr(f"{number}.txt", f"member {number}\n")

    prism = [servers.tool("prism"), "--job_port={port}", "--serve_http=false"]
    pool = [
        str(python),
        "-m",
        "apache_beam.runners.worker.worker_pool_main",
        "--service_port={port}",
    ]
    clean = {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    with (
        buckets.s3(servers.minio) as bucket,
        servers.serving(prism) as job_port,
        servers.serving(pool, **clean) as pool_port,
    ):
        plain, log = bucket.put("plain.txt", text), bucket.put("app.log", text)
        bucket.put("events.log", "\n".join(events) + "\n")
        bucket.put("orders.csv.gz", gzip.compress(f"id,note,day\nx,,2026-01-31\n{rows}".encode()))
        bucket.put("array.json", json.dumps([{"n": n} for n in range(30_000)]))
        members = bucket.put("a.zip", zipped.getvalue())
        flags = [
            "--runner=PortableRunner",
            f"--job_endpoint=127.0.0.1:{job_port}",
            "--environment_type=EXTERNAL",
            f"--environment_config=127.0.0.1:{pool_port}",
        ]
        first = json.loads(call(python, job, bucket.url(), *flags, cwd=tmp_path))
        bucket.put("app.log", text + more)
        second = json.loads(call(python, job, bucket.url(), *flags, cwd=tmp_path))

    def lines(path, found):
        return sorted([text, path, offset, number] for text, offset, number in found)

    assert first["workers"] == [str(elsewhere / "env")]
    assert sorted(first["lines"]) == lines(plain, naive_read(text))
    assert [each[0] for each in sorted(first["events"], key=lambda each: each[2])] == events
    assert (sorted(first["orders"]), first["rejects"]) == (orders, [["parse", 2]])
    assert sorted(first["written"]) == orders
    assert sorted(first["array"]) == list(range(30_000))
    assert sorted(first["members"]) == sorted(
        [f"member {number}", f"{members}!/{number}.txt", 0, 1] for number in range(50)
    )
    assert sorted(first["new"]) == lines(log, naive_read(text))
    assert sorted(second["new"]) == lines(log, naive_read(text + more)[10_000:])
