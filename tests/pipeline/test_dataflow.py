"""What can be shown of Dataflow without reaching it."""

import pickle
import socket

import apache_beam as beam
import pytest
from apache_beam.internal import pickler
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2

from beam_textstream import ReadFromTextStream
from beam_textstream.pipeline.worker import StageFn

SECRET = "s3cr3t-from-the-options"


@pytest.fixture
def translate(monkeypatch, tmp_path):
    """Returns the graph that DataflowRunner would submit, with the network cut off."""

    def refuse(*arguments):
        pytest.fail(f"translation used the network: {arguments}")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    # Beam itself looks up the bucket's soft-delete policy.
    monkeypatch.setattr("apache_beam.io.gcp.gcsio.GcsIO.__init__", lambda *_, **__: None)
    monkeypatch.setattr("apache_beam.io.gcp.gcsio.GcsIO.is_soft_delete_enabled", lambda *_: False)

    def translate(source):
        flags = "--runner=DataflowRunner --project=example --region=us-central1 --job_name=test"
        flags += (
            " --temp_location=gs://bucket/tmp --no_auth --dry_run=True --sdk_location=container"
        )
        flags += f" --s3_access_key_id=id --s3_secret_access_key={SECRET}"
        pipeline = beam.Pipeline(options=PipelineOptions(flags.split()))
        _ = pipeline | "Read" >> ReadFromTextStream(source).with_exception_handling()
        pipeline.run()
        return pipeline.runner.proto_pipeline

    return translate


def par_dos(graph):
    for transform in graph.components.transforms.values():
        if transform.spec.urn == common_urns.primitives.PAR_DO.urn:
            yield transform, beam_runner_api_pb2.ParDoPayload.FromString(transform.spec.payload)


def test_the_job_translates_with_one_splittable_step(translate):
    graph = translate(["gs://bucket/**/*.gz", "s3://bucket/in/"])
    splittable = [
        step.unique_name for step, payload in par_dos(graph) if payload.restriction_coder_id
    ]
    assert splittable == ["Read/ReadBlocks"]


def test_the_graph_does_not_grow_with_the_files_matched(translate, put, tmp_path):
    put("d/0", "a\n")
    before = translate(tmp_path / "d").ByteSize()
    for number in range(2000):
        put(f"d/{number}", "a\n")
    assert translate(tmp_path / "d").ByteSize() == pytest.approx(before, abs=500)
    assert before < 200_000


def test_no_client_or_secret_is_pickled(translate):
    graph = translate(["gs://bucket/*", "s3://bucket/*"])
    ours = 0
    for _, payload in par_dos(graph):
        fn = pickler.loads(payload.do_fn.payload)[0]
        if isinstance(fn, StageFn):
            ours += 1
            # A DoFn that has run holds clients, and a runner may pickle it after that.
            fn._context.storage.store("s3://bucket/a")
            pickled = pickle.dumps(fn)
            for word in (SECRET, "dummy-secret", "boto", "google.cloud", "Context"):
                assert word.encode() not in pickled
    assert ours == 5
