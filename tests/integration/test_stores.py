"""The contract, on servers that behave more like the services than pip's do."""

import pytest

from tests.support import buckets, servers
from tests.support.contract import PagedContract

pytestmark = pytest.mark.integration


@pytest.mark.xdist_group("minio")
class TestMinio(PagedContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def store():
        with buckets.s3(servers.minio) as bucket:
            yield bucket


@pytest.mark.xdist_group("fake-gcs")
class TestFakeGcs(PagedContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def store():
        with buckets.gcs(servers.fake_gcs) as bucket:
            yield bucket


@pytest.mark.xdist_group("azurite")
class TestAzurite(PagedContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def store():
        with buckets.azure() as bucket:
            yield bucket

    def resumes_at(self, delivered, asked):
        """Azure's client hands over a range only when it has all of it."""
        return asked == 0
