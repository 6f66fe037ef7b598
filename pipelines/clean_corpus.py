"""Cleans a training corpus: normalises lines, drops short ones and removes duplicates.

    python -m pipelines.clean_corpus --input sources.json --output out/corpus

`--input` is a manifest: a JSON list of `TextFile` arguments, such as
`{"path": "news/*.txt", "key": "news", "encoding": "cp1252", "metadata": {"lang": "fr"}}`.
Each output line keeps its source's metadata, and the file and line where it first appears.
"""

import argparse
import json
import unicodedata
from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from beam_textstream import Line, ReadFromTextStream, TextFile, WriteToTextStream

Origin = tuple[str, int, str, str]  # Path, line number, key, and metadata as JSON.


def cleaned(pair: tuple[str, Line], min_words: int) -> Iterator[tuple[str, Origin]]:
    key, line = pair
    words = unicodedata.normalize("NFKC", line.text).split()
    if len(words) >= min_words:
        yield " ".join(words), (line.path, line.line_number or 0, key, json.dumps(line.metadata))


def as_record(text: str, origin: Origin) -> dict[str, object]:
    path, number, key, metadata = origin
    record = {"text": text, "source": key, "path": path, "line_number": number}
    return {**record, "metadata": json.loads(metadata)}


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--input", required=True, help="the manifest")
    parser.add_argument("--output", required=True, help="the prefix of the output files")
    parser.add_argument("--min_words", type=int, default=3)
    arguments, beam_flags = parser.parse_known_args(argv)

    with beam.Pipeline(options=PipelineOptions(beam_flags)) as pipeline:
        with FileSystems.open(arguments.input) as manifest:
            sources = [TextFile(**entry) for entry in json.load(manifest)]
        _ = (
            pipeline
            | ReadFromTextStream(sources)
            | "Clean" >> beam.FlatMap(cleaned, min_words=arguments.min_words)
            | "FirstOrigin" >> beam.CombinePerKey(min)
            | "AsRecord" >> beam.MapTuple(as_record)
            | WriteToTextStream(f"{arguments.output}.jsonl")
        )


if __name__ == "__main__":
    run()
