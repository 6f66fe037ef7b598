"""Converts JSON Lines to Parquet. What cannot be read or converted goes to a dead-letter file.

    python -m pipelines.jsonl_to_parquet --input 'events/*.jsonl.gz' --output out/events \\
        --columns id:int64,name:string

Each row also gets the `source_path` and `source_line` that it came from.
"""

import argparse
import json
from collections.abc import Sequence

import apache_beam as beam
import pyarrow as pa
from apache_beam.io.parquetio import WriteToParquetBatched
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import JsonLines, ReadFromTextStream

ORIGIN = {"source_path": "path", "source_line": "line_number"}


def parse_columns(text: str) -> pa.Schema:
    pairs = (column.split(":") for column in text.split(","))
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in pairs])


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--columns", type=parse_columns, help="name:type,...; or inferred")
    arguments, beam_flags = parser.parse_known_args(argv)
    events = JsonLines(arguments.columns, from_source=ORIGIN)
    read = ReadFromTextStream(arguments.input, format=events, output="arrow")

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        batches, failures = pipeline | read.with_exception_handling()
        _ = (
            batches
            | "AsTables" >> beam.Map(lambda batch: pa.Table.from_batches([batch]))
            | WriteToParquetBatched(
                arguments.output, read.arrow_schema, file_name_suffix=".parquet"
            )
        )
        _ = (
            failures
            | "AsJson" >> beam.Map(lambda failure: json.dumps(failure.to_dict()))
            | beam.io.WriteToText(f"{arguments.output}-failures", ".jsonl", num_shards=1)
        )


if __name__ == "__main__":
    run()
