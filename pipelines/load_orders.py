"""Loads CSV exports of orders into Parquet, and lists the rows that were rejected and why.

    python -m pipelines.load_orders --input 'exports/*.csv' --output out/orders \\
        --decimal , --date_format %d.%m.%Y
"""

import argparse
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Csv, ReadFromTextStream, WriteToParquet, WriteToTextStream


class Order(NamedTuple):
    id: int
    customer: str | None
    total: Decimal
    day: date
    file: str
    line: int


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--decimal", default=".", help="the mark before the cents")
    parser.add_argument("--date_format", help="as for strptime; by default ISO 8601")
    arguments, beam_flags = parser.parse_known_args(argv)
    orders = Csv(
        Order,
        decimal=arguments.decimal,
        date_format=arguments.date_format,
        from_source={"file": "path", "line": "line_number"},
    )
    read = ReadFromTextStream(arguments.input, format=orders)

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        rows, rejects = pipeline | read.with_exception_handling()
        _ = rows | WriteToParquet(arguments.output)
        _ = rejects | WriteToTextStream(f"{arguments.output}-rejects.jsonl", num_shards=1)


if __name__ == "__main__":
    run()
