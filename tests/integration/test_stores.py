"""The contract, on servers that behave more like the services than pip's do."""

import pytest

from tests.support import buckets, servers
from tests.support.contract import GrowthContract, PagedContract
from tests.support.driver import drive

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
class TestAzurite(PagedContract, GrowthContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def store():
        with buckets.azure() as bucket:
            yield bucket

    def resumes_at(self, fault, delivered, asked):
        """Azure's client hands over a range only when it has all of it."""
        return asked == 0

    def test_an_archived_blob_says_to_restore_it(self, bucket):
        url = bucket.put("f.txt", "a\n")
        refusal = (409, b"", [("x-ms-error-code", "BlobArchived")])
        bucket.proxy.fault = lambda request: refusal if request.method == "GET" else None
        (failure,) = drive(url, dead_letters=True, **bucket.options).failures
        assert failure.kind == "denied"
        assert "restore it" in failure.message
