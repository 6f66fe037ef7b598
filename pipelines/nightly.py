"""Copies the log events that are new since the last run into a folder of their own.

    python -m pipelines.nightly --input 'logs/app.log*' --bookmark state --output out

Each run writes under `--output`/RUN/, and commits once its files have their names. A run that fails
before that leaves no file under a final name, and the next run reads the same events again.
"""

import argparse
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Bookmark, Line, ReadFromTextStream, WriteToTextStream


def as_record(path: str, event: Line) -> dict[str, object]:
    return {"path": path, "line_number": event.line_number, "text": event.text}


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the folder that holds each run's")
    parser.add_argument("--bookmark", required=True, type=Bookmark, help="a folder for the state")
    parser.add_argument("--record_start", help="a regular expression for an event's first line")
    arguments, beam_flags = parser.parse_known_args(argv)
    bookmark = arguments.bookmark

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        events = pipeline | ReadFromTextStream(
            arguments.input, bookmark=bookmark, record_start=arguments.record_start
        )
        write = WriteToTextStream(f"{arguments.output}/{bookmark.run}/events.jsonl")
        _ = events | beam.MapTuple(as_record) | write | bookmark.commit_after()


if __name__ == "__main__":
    run()
