"""Dicts and `bigquery_schema`, as Beam encodes them for each of its ways into BigQuery."""

import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest
from apache_beam.io.gcp import bigquery_tools

from beam_textstream import JsonLines
from tests.support.typed import read_text

# The type, what the file has, what a load job's JSON must have, and what its Avro must hold.
COLUMNS = {
    "n": ("int", 2**53 + 1, 2**53 + 1, 2**53 + 1),
    "f": ("float?", None, None, None),
    "ok": ("bool", True, True, True),
    "s": ("str", "é\n", "é\n", "é\n"),
    "total": ("decimal", 1.1, "1.1", Decimal("1.1")),
    "day": ("date", "2026-01-31", "2026-01-31", date(2026, 1, 31)),
    "clock": ("time", "10:00:00.5", "10:00:00.500000", time(10, 0, 0, 500_000)),
    "at": (
        "timestamp",
        "2026-01-31T10:00:00+01:00",
        "2026-01-31 09:00:00+00:00",
        datetime(2026, 1, 31, 9, tzinfo=UTC),
    ),
    "tags": (["str"], ["a"], ["a"], ["a"]),
    "items": ([{"id": "int"}], [{"id": 1}], [{"id": 1}], [{"id": 1}]),
}
# Beam has no Avro for these.
ONLY_IN_JSON = {
    "local": ("local_timestamp", "2026-01-31T10:00", "2026-01-31 10:00:00"),
    "any": ("json", {"a": [1, None]}, {"a": [1, None]}),
}


def part(columns, index):
    return {name: column[index] for name, column in columns.items()}


def read(columns):
    format_ = JsonLines(part(columns, 0))
    (row,), _ = read_text(json.dumps(part(columns, 1)), format_)
    return row, format_.bigquery_schema


def test_json_for_load_jobs_and_streaming_inserts():
    row, schema = read(columns := COLUMNS | ONLY_IN_JSON)
    assert json.loads(bigquery_tools.RowAsDictJsonCoder().encode(row)) == part(columns, 2)
    assert bigquery_tools.get_dict_table_schema(schema) == schema
    assert [each["type"] for each in schema["fields"]] == [
        "INTEGER",
        "FLOAT",
        "BOOLEAN",
        "STRING",
        "NUMERIC",
        "DATE",
        "TIME",
        "TIMESTAMP",
        "STRING",
        "RECORD",
        "DATETIME",
        "JSON",
    ]


def test_avro_for_load_jobs():
    row, schema = read(COLUMNS)
    writer = bigquery_tools.AvroRowWriter(file := io.BytesIO(), schema)
    writer.write(row)
    writer.flush()
    assert list(fastavro.reader(io.BytesIO(file.getvalue()))) == [part(COLUMNS, 3)]


def test_what_bigquerys_json_cannot_hold_is_beams_error():
    row, _ = read({"f": ("float", "NaN")})
    with pytest.raises(ValueError, match="NAN"):
        bigquery_tools.RowAsDictJsonCoder().encode(row)
