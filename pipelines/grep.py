"""A distributed `grep -n`: prints `file:line number:text` for each record that matches.

Workers read ranges of the files in any order, and yet each match knows its file and its line.
The reader drops the other records itself, so only matches are shuffled. The key groups a file's
matches, and the line numbers put them back in order.

    python -m pipelines.grep --input 'logs/**/*.gz' --pattern ERROR --output out/errors

With --record_start '[0-9]{4}-', a match brings its whole event, stack trace and all.
"""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Line, ReadFromTextStream
from beam_textstream.textio import WriteToText


def in_order(path: str, lines: Iterable[Line]) -> Iterator[str]:
    for line in sorted(lines, key=lambda line: line.line_number or 0):
        yield f"{path}:{line.line_number}:{line.text}"


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    sought = parser.add_mutually_exclusive_group()
    sought.add_argument("--pattern", help="a regular expression")
    sought.add_argument("--literal", action="append", help="plain text: faster; may be repeated")
    parser.add_argument("--record_start", help="a regular expression for an event's first line")
    parser.add_argument("--exclude", action="append", help="names to leave out; may be repeated")
    parser.add_argument("--members", help="which members of zip and tar files to search")
    arguments, beam_flags = parser.parse_known_args(argv)
    try:
        read = ReadFromTextStream(
            arguments.input,
            matching=re.compile(arguments.pattern) if arguments.pattern else arguments.literal,
            record_start=arguments.record_start,
            exclude=arguments.exclude,
            members=arguments.members,
        )
    except re.error as error:
        parser.error(f"--pattern is not a regular expression: {error}; for text, use --literal")
    except ValueError as error:
        parser.error(str(error))

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        _ = (
            pipeline
            | read
            | "ByFile" >> beam.GroupByKey()
            | "InOrder" >> beam.FlatMapTuple(in_order)
            | WriteToText(arguments.output)  # An event may have line ends in it.
        )


if __name__ == "__main__":
    run()
