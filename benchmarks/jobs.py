"""The things that are timed. Each runs in a fresh process, and is timed after its imports.

They run on earlier releases too.
"""

import itertools
import json
import os
import sys
import time

import apache_beam as beam
import apache_beam.dataframe.io  # Imports are not timed, on either side.
import pyarrow.compute
import pyarrow.csv  # noqa: F401
from apache_beam.internal.gcp import auth
from apache_beam.options.pipeline_options import PipelineOptions

import beam_textstream
from beam_textstream import ReadAllFromTextStream, ReadFromTextStream
from beam_textstream import textio as drop_in
from benchmarks.records import Order
from tests.support import pipelines

# Blocks are sized by how long the last one took, and a job stands still between its turns.
for name, module in sys.modules.copy().items():
    if name.startswith("beam_textstream") and hasattr(module, "_paced"):
        module.monotonic = time.process_time


def _timed(work):
    began = time.perf_counter()
    extra = work()
    return {"began": began, "seconds": time.perf_counter() - began, **(extra or {})}


def _run(build, workers=0, parse=None, has_sink=False):
    """A whole pipeline, from building it to its end. With no `workers`, it runs in this process."""
    flags = [f"--runner={pipelines.FN_RUNNER}"]
    if workers:
        flags += ["--direct_running_mode=multi_processing", f"--direct_num_workers={workers}"]

    def work():
        pipeline = beam.Pipeline(options=PipelineOptions(flags))
        elements = build(pipeline)
        if parse:
            elements |= beam.Map(json.loads)
        if not has_sink:
            _ = elements | beam.Filter(lambda _: False)
        return pipelines.counters(pipeline.run())

    return _timed(work)


def ours(source, workers=0, parse=False, dead_letters=False, **options):
    def build(pipeline):
        if isinstance(source, list):
            return pipeline | beam.Create(source) | ReadAllFromTextStream(**options)
        read = ReadFromTextStream(source, **options)
        return (pipeline | read.with_exception_handling()).good if dead_letters else pipeline | read

    return _run(build, workers, parse)


def beams(source, name="ReadFromText", workers=0, parse=False):
    # The emulator needs no credentials, and Beam would look for some for 20 seconds.
    auth.get_service_credentials = lambda _: None
    if isinstance(source, list):
        return _run(lambda p: p | beam.Create(source) | beam.io.ReadAllFromText())
    return _run(lambda p: p | getattr(beam.io, name)(source), workers, parse)


def orders_with(path, format_name, output):
    """Builds the format where the job runs, as a release could not unpickle one of today's."""
    return ours(path, format=getattr(beam_textstream, format_name)(Order), output=output)


def repeated(_path, job, count=30):
    """Times a job in a process that has run it before, as a suite of unit tests would."""
    job()
    return _timed(lambda: {"lines": sum(job().get("lines", 0) for _ in range(count))})


def dropped_in(source):
    return _run(lambda p: p | drop_in.ReadFromText(source))


def floor(count, workers=0):
    """What any reader that emits lines one by one must cost."""
    line = "x" * 99

    def build(pipeline):
        return pipeline | beam.Impulse() | beam.FlatMap(lambda _: itertools.repeat(line, count))

    return _run(build, workers)


def last_position(path):
    """Finds the highest offset and line number that a pipeline gives."""

    def last_row(batch):
        (row,) = batch.slice(len(batch) - 1).to_pylist()
        return row["offset"], row["line_number"], len(row["text"])

    def work():
        read = ReadFromTextStream(path, output="arrow")
        highest = beam.CombineGlobally(max).without_defaults()
        (last,), _ = pipelines.run(lambda p: p | read | beam.Map(last_row) | highest)
        offset, number, length = last
        assert offset + length + 1 == os.path.getsize(path)
        return {"lines": number, "offset": offset}

    return _timed(work)


def polars_lines(path):
    import polars

    return _timed(lambda: {"lines": polars.read_lines(path).height})


def daft_lines(path):
    import daft

    return _timed(lambda: {"lines": sum(map(len, daft.read_text(path).to_arrow_iter()))})


def dask_lines(path):
    import dask.bag

    def work():
        lines = dask.bag.read_text(path, blocksize="64MiB")
        return {"lines": lines.count().compute(scheduler="synchronous")}

    return _timed(work)
