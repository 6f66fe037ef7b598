import pytest
from hypothesis import HealthCheck, settings

from beam_textstream.cli.main import main
from tests.support.offline import stay_offline

pytest.register_assert_rewrite("tests.support.contract", "tests.support.driver")
stay_offline()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def short_retry_delays(monkeypatch):
    monkeypatch.setattr("beam_textstream.storage.client.FIRST_DELAY_SECONDS", 0.002)


@pytest.fixture
def put(tmp_path):
    """Writes a file under the test's folder, and returns its path."""

    def write(name, data):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return str(path)

    return write


@pytest.fixture(autouse=True)
def no_options_from_earlier_pipelines(monkeypatch):
    monkeypatch.setattr("apache_beam.io.filesystems.FileSystems._pipeline_options", None)


@pytest.fixture
def call(capfd):
    """Runs the command. Gives its status, its output and its errors."""

    def call(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capfd.readouterr()

    return call
