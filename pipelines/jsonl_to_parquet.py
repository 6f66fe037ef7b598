"""Converts JSON Lines to Parquet. What cannot be read or converted goes to a dead-letter file.

    python -m pipelines.jsonl_to_parquet --input 'events/*.jsonl.gz' --output out/events \\
        --columns id:int,name:str?

Each row also gets the `source_path` and `source_line` that it came from.
"""

import argparse
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import JsonLines, ReadFromTextStream, WriteToParquet, WriteToTextStream

ORIGIN = {"source_path": "path", "source_line": "line_number"}


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--columns", help="name:type,...; by default they are inferred")
    arguments, beam_flags = parser.parse_known_args(argv)
    events = JsonLines(arguments.columns, from_source=ORIGIN)
    read = ReadFromTextStream(arguments.input, format=events, output="arrow")

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        batches, failures = pipeline | read.with_exception_handling()
        _ = batches | WriteToParquet(arguments.output)
        _ = failures | WriteToTextStream(f"{arguments.output}-failures.jsonl", num_shards=1)


if __name__ == "__main__":
    run()
