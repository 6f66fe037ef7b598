"""Converts JSON Lines to Parquet. What cannot be read or converted goes to a dead-letter file.

    python -m pipelines.jsonl_to_parquet --input 'events/*.jsonl.gz' --output out/events \\
        --columns id:int64,name:string

Each row also gets the `source_path` and `source_line` that it came from.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Line, ReadFailure, ReadFromTextStream

ORIGIN = [("source_path", pa.string()), ("source_line", pa.int64())]


def parse_columns(text: str) -> pa.Schema:
    pairs = (column.split(":") for column in text.split(","))
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in pairs])


def to_record(pair: tuple[str, Line], columns: pa.Schema) -> Iterator[Any]:
    key, line = pair
    if not line.text.strip():
        return
    try:
        fields = json.loads(line.text)
        if not isinstance(fields, dict):
            raise ValueError("the line is not a JSON object")
        # Casting refuses what would not fit, such as 1.5 as an integer.
        record = {c.name: pa.scalar(fields.get(c.name)).cast(c.type).as_py() for c in columns}
    except (ValueError, OverflowError, pa.ArrowException) as error:
        failure = ReadFailure(
            key,
            line.path,
            line.offset,
            line.line_number,
            "json",
            str(error),
            line.text.encode(),
            {},
        )
        yield beam.pvalue.TaggedOutput("rejected", failure)
    else:
        yield {**record, "source_path": line.path, "source_line": line.line_number}


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--columns", required=True, type=parse_columns, help="name:type,...")
    arguments, beam_flags = parser.parse_known_args(argv)
    schema = pa.schema([*arguments.columns, *ORIGIN])

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        lines, unreadable = pipeline | ReadFromTextStream(arguments.input).with_exception_handling()
        records, rejected = lines | "Parse" >> beam.FlatMap(
            to_record, columns=arguments.columns
        ).with_outputs("rejected", main="records")
        _ = records | beam.io.WriteToParquet(arguments.output, schema, file_name_suffix=".parquet")
        _ = (
            (unreadable, rejected)
            | beam.Flatten()
            | "AsJson" >> beam.Map(lambda failure: json.dumps(failure.to_dict()))
            | beam.io.WriteToText(f"{arguments.output}-failures", ".jsonl", num_shards=1)
        )


if __name__ == "__main__":
    run()
