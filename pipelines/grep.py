"""A distributed `grep -n`: prints `file:line number:text` for each line that matches.

Workers read ranges of the files in any order, and yet each match knows its file and its line.
The key groups a file's matches, and the line numbers put them back in order.

    python -m pipelines.grep --input 'logs/**/*.gz' --pattern ERROR --output out/errors
"""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Line, ReadFromTextStream


def in_order(path: str, lines: Iterable[Line]) -> Iterator[str]:
    for line in sorted(lines, key=lambda line: line.line_number or 0):
        yield f"{path}:{line.line_number}:{line.text}"


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, action="append", help="may be repeated")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--pattern", default="", type=re.compile, help="a regular expression")
    arguments, beam_flags = parser.parse_known_args(argv)
    pattern = arguments.pattern

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        _ = (
            pipeline
            | ReadFromTextStream(arguments.input)
            | "Match" >> beam.Filter(lambda pair: pattern.search(pair[1].text))
            | "ByFile" >> beam.GroupByKey()
            | "InOrder" >> beam.FlatMapTuple(in_order)
            | beam.io.WriteToText(arguments.output)
        )


if __name__ == "__main__":
    run()
