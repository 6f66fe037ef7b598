"""The runner suite on the runners that come with Beam."""

import pytest

from tests.support.pipelines import FN_RUNNER
from tests.support.runner_suite import RunnerSuite
from tests.support.servers import ROOT


class TestFnApiRunnerWithTwoProcesses(RunnerSuite):
    @pytest.fixture
    def flags(self, monkeypatch):
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
        return [FN_RUNNER, "--direct_running_mode=multi_processing", "--direct_num_workers=2"]


class TestBundleBasedDirectRunner(RunnerSuite):
    @pytest.fixture
    def flags(self):
        return ["BundleBasedDirectRunner"]
