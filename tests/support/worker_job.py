"""A job for workers that have only the wheel. It prints what it read, as JSON.

It is copied away from the checkout, so it imports nothing from the tests.
"""

import datetime
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Bookmark, Csv, Json, LineReader, ReadFromTextStream, WriteToTextStream


class Order(NamedTuple):
    id: int
    note: str | None
    day: datetime.date


def main(root, *flags):
    bookmark, cutting = Bookmark(f"{root}state"), {"desired_bundle_size": 100_000}
    reads = {
        "lines": ReadFromTextStream(f"{root}plain.txt", **cutting),
        "events": ReadFromTextStream(f"{root}events.log", record_start=r"\d", **cutting),
        "members": ReadFromTextStream(f"{root}*.zip", members="*.txt"),
        "new": ReadFromTextStream(f"{root}app.log", bookmark=bookmark, **cutting),
    }
    typed = ReadFromTextStream(
        f"{root}orders.csv.gz", format=Csv(Order), split_compressed=True, **cutting
    )
    with tempfile.TemporaryDirectory() as folder:
        with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
            found = {
                name: pipeline | name >> read | f"{name} places" >> beam.Map(lambda p: p[1][:4])
                for name, read in reads.items()
            }
            rows, rejects = pipeline | typed.with_exception_handling()
            found["orders"] = (
                rows | beam.Reshuffle() | beam.Map(lambda row: (row.id, row.note, row.day.year))
            )
            written = rows | WriteToTextStream(f"{folder}/out/{{day}}/part.csv.gz")
            _ = written | bookmark.commit_after()
            found["rejects"] = rejects | beam.Map(lambda each: (each.kind, each.line_number))
            array = ReadFromTextStream(f"{root}array.json", format=Json("n:int"), **cutting)
            found["array"] = pipeline | "array" >> array | beam.Map(lambda row: row.n)
            found["workers"] = found["rejects"] | beam.Map(lambda _: __import__("sys").prefix)
            for name, elements in found.items():
                as_json = elements | f"{name} as JSON" >> beam.Map(json.dumps)
                _ = as_json | f"write {name}" >> beam.io.WriteToText(f"{folder}/{name}")
        texts = {name: [f.read_text() for f in Path(folder).glob(f"{name}-*")] for name in found}
        again = list(LineReader(f"{folder}/out", format=Csv(Order)))
    lines = {name: "".join(parts).splitlines() for name, parts in texts.items()}
    lines["written"] = [json.dumps([row.id, row.note, row.day.year]) for row in again]
    print(json.dumps({name: list(map(json.loads, each)) for name, each in lines.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
