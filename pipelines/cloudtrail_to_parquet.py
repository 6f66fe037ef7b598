"""Converts CloudTrail's gzipped JSON documents to Parquet, in a folder for each service.

    python -m pipelines.cloudtrail_to_parquet --input 'AWSLogs/**/*.json.gz' --output out

Each file is one object, whose `Records` are the events.
"""

import argparse
import dataclasses
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Column, Json, ReadFromTextStream, WriteToParquet, WriteToTextStream


@dataclasses.dataclass
class Event:
    time: datetime
    service: str
    name: str
    user: str | None
    error: str | None
    parameters: Any


COLUMNS = {
    "time": Column("eventTime"),
    "service": Column("eventSource"),
    "name": Column("eventName"),
    "user": Column("userIdentity.arn", "userIdentity.invokedBy"),
    "error": Column("errorCode"),
    "parameters": Column("requestParameters"),
}


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the folder for the output")
    arguments, beam_flags = parser.parse_known_args(argv)
    read = ReadFromTextStream(
        arguments.input, format=Json(Event, records="Records", columns=COLUMNS)
    )

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        events, failures = pipeline | read.with_exception_handling()
        _ = events | WriteToParquet(f"{arguments.output}/events/source={{service}}/part")
        _ = failures | WriteToTextStream(f"{arguments.output}/failures.jsonl", num_shards=1)


if __name__ == "__main__":
    run()
