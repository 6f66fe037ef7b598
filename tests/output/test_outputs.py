"""Rows, Arrow batches and failures fit the rest of Beam."""

import json

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.dataframe.convert import to_dataframe, to_pcollection
from apache_beam.io.gcp import bigquery_tools
from apache_beam.typehints import schemas

from beam_textstream import Line, LineRow, ReadFailure, ReadFromTextStream, TextFile, arrow_schema
from tests.support.driver import drive
from tests.support.pipelines import run


@pytest.fixture
def source(put):
    return TextFile(put("f", "a\né\n"), key="k", metadata={"lang": "fr", "n": 3, "x": None})


@pytest.fixture
def rows(source):
    metadata = {"lang": "fr", "n": "3", "x": "null"}
    return [
        LineRow("k", "a", source.path, 0, 1, metadata),
        LineRow("k", "é", source.path, 2, 2, metadata),
    ]


def read_parquet(folder):
    found = pq.read_table(list(folder.glob("out*"))).to_pylist()
    return sorted(LineRow(**{**row, "metadata": dict(row["metadata"])}) for row in found)


@pytest.mark.parametrize("encoding", ["utf-8", None])
def test_elements_and_failures_use_row_coders(source, encoding):
    pipeline = beam.Pipeline(runner="BundleBasedDirectRunner")
    keyed, bad = pipeline | ReadFromTextStream(source, encoding=encoding).with_exception_handling()
    flat = pipeline | "Rows" >> ReadFromTextStream(source, encoding=encoding, output="rows")
    coder = beam.coders.registry.get_coder
    found = [
        coder(keyed.element_type).value_coder(),
        coder(bad.element_type),
        coder(flat.element_type),
    ]
    is_new = hasattr(beam.coders.registry, "register_row")
    assert [isinstance(each, beam.coders.RowCoder) for each in found] == [is_new] * 3


def test_only_lines_have_a_schema_that_needs_python():
    def is_portable(row_type):
        return "pythonsdk_any" not in str(schemas.named_tuple_to_schema(row_type))

    assert [is_portable(each) for each in (LineRow, ReadFailure, Line)] == [True, True, False]


def test_rows_work_with_schema_transforms(source, rows, tmp_path):
    def build(pipeline):
        read = pipeline | ReadFromTextStream(source, output="rows")
        _ = read | beam.io.WriteToParquet(str(tmp_path / "out"))
        frame = to_dataframe(read)
        return (
            read | beam.Select("text", "offset") | "Selected" >> beam.Map(tuple),
            read
            | beam.GroupBy("key").aggregate_field("line_number", max, "last")
            | beam.Map(tuple),
            to_pcollection(frame[["text"]]) | "Framed" >> beam.Map(tuple),
        )

    selected, grouped, framed, _ = run(build)
    assert (sorted(selected), grouped, sorted(framed)) == (
        [("a", 0), ("é", 2)],
        [("k", 2)],
        [("a",), ("é",)],
    )
    assert read_parquet(tmp_path) == rows


def test_rows_and_failures_pass_bigquerys_coders(put, rows):
    (failure,) = drive(put("bad", b"caf\xe9\n"), dead_letters=True).failures
    for row in (rows[1]._asdict(), failure.to_dict()):
        assert json.loads(bigquery_tools.RowAsDictJsonCoder().encode(row)) == row
    for row in (rows[1], failure):
        coder = beam.coders.registry.get_coder(type(row))  # What the Storage Write API is sent.
        assert coder.decode(coder.encode(row)) == row


def test_arrow_batches_survive_a_shuffle_and_parquet(source, rows, put, tmp_path):
    def build(pipeline):
        batches = pipeline | ReadFromTextStream(source, output="arrow") | beam.Reshuffle()
        tables = batches | beam.Map(lambda batch: pa.Table.from_batches([batch]))
        _ = tables | beam.io.WriteToParquetBatched(str(tmp_path / "out"), arrow_schema())
        return batches

    (batch,), _ = run(build)
    assert batch.schema.names == list(LineRow._fields)
    assert batch["path"].dictionary.to_pylist() == [source.path]
    assert batch["metadata"].items.dictionary.to_pylist() == ["fr", "3", "null"]
    assert read_parquet(tmp_path) == rows


@pytest.mark.parametrize(
    ("options", "texts", "failures"),
    [
        ({"dead_letters": True}, ["a", "b"], [2]),
        ({"errors": "replace"}, ["a", "\ufffd", "b"], []),
        ({"encoding": None}, [b"a", b"\xe9", b"b"], []),
        ({"encoding": "cp1252", "line_numbers": False}, ["a", "é", "b"], []),
    ],
)
def test_arrow_text_is_always_valid(put, options, texts, failures):
    result = drive(put("f", b"a\n\xe9\nb\n"), output="arrow", **options)
    table = pa.Table.from_batches(result.elements)
    table.validate(full=True)
    assert table["text"].to_pylist() == texts
    assert [failure.line_number for failure in result.failures] == failures


def test_a_raw_header_is_a_plain_string_in_rows(put):
    options = {"encoding": None, "skip_header_lines": 1, "keep_header": True, "output": "rows"}
    (row,) = drive(put("f", "id,n\n1,2\n"), **options).elements
    assert (row.text, row.metadata) == (b"1,2", {"header": "id,n"})
