"""Typed records: the inputs that trip readers up, in every form of output."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_textstream import (
    Csv,
    JsonLines,
    ReadAllFromTextStream,
    ReadFromTextStream,
    TextFile,
    UnreadableError,
)
from tests.support.driver import drive
from tests.support.pipelines import run
from tests.support.typed import in_every_form, read_as


class Order(NamedTuple):
    id: int
    customer: str | None
    total: Decimal
    day: date


class Item(NamedTuple):
    price: Decimal
    sent: datetime | None


class Cart(NamedTuple):
    id: int
    items: list[Item]
    best: Item | None
    days: dict[str, date] | None


ANN = {"id": 1, "customer": "Ann", "total": Decimal("1.50"), "day": date(2026, 3, 4)}
BOB = {"id": 2, "customer": None, "total": Decimal(7), "day": date(2024, 2, 29)}
HEADER, ANNS, BOBS = "id,customer,total,day\n", "1,Ann,1.50,2026-03-04\n", "2,,7,2024-02-29\n"


def places(failures):
    return [(each.kind, each.line_number) for each in failures]


def test_bad_rows_leave_their_neighbours_whole(put):
    bad = ["3,x\n", "4,x,1,2026-01-01,9\n", "five,x,1,2026-01-01\n"]
    rows, failures = in_every_form(put("f", HEADER + ANNS + BOBS.join(bad) + ANNS), Csv(Order))
    assert rows == [ANN, BOB, BOB, ANN]
    assert places(failures) == [("parse", 3), ("parse", 5), ("parse", 7)]
    assert [each.data.decode() + "\n" for each in failures] == bad
    assert "column 'id': 'five' is not a whole number" in failures[2].message


def test_a_spreadsheets_export(put):
    text = "\ufeffOrders, March\n\n" + (HEADER.upper() + ANNS + BOBS).replace(",", ";") + ";;\n"
    assert in_every_form(put("f", text.replace("\n", "\r\n")), Csv(Order)) == ([ANN, BOB], [])


def test_nested_json(put):
    lines = [
        '{"id": 1, "items": [{"price": 0.10, "sent": "2026-01-01T01:00:00+01:00"}], "x": 1}',
        '{"id": 2, "items": [{"price": 1}, {"price": 1, "sent": "soon"}]}',
        '{"id": 3, "items": [], "best": {"price": "2"}, "days": {"a": "2026-01-02"}}',
        '{"id": 4, "items": [], "days": {"a": "2026-01-02", "b": "2026-02-30"}}',
    ]
    rows, failures = in_every_form(put("f", "\n".join(lines)), JsonLines(Cart))
    item = {"price": Decimal("0.10"), "sent": datetime(2026, 1, 1, tzinfo=UTC)}
    best = {"price": 2, "sent": None}
    assert rows == [
        {"id": 1, "items": [item], "best": None, "days": None},
        {"id": 3, "items": [], "best": best, "days": {"a": date(2026, 1, 2)}},
    ]
    assert places(failures) == [("parse", 2), ("parse", 4)]
    assert "column 'items': in 'sent', 'soon' is not a time" in failures[0].message


def test_parquet_takes_required_fields_below_a_missing_object(put, tmp_path):
    inner = {"n": "int", "day": "date", "at": "timestamp", "price": "decimal"}
    path = put("f", '{"a": null}\n')
    (batch,) = drive(path, format=JsonLines({"a": inner | {"b": inner}}), output="arrow").elements
    pq.write_table(pa.Table.from_batches([batch]), tmp_path / "out")
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"a": None}]


def test_json_keys_with_escapes(put):
    record = {'a"b': 1, "c\n": {"\\": 2}}
    assert read_as("arrow", put("f", json.dumps(record)), JsonLines()) == ([record], [])


def test_json_lines_that_are_not_one_object(put):
    path = put("f", '\n{"a":1}{"a":2}\n[1]\n{"a":"x"}\n{"a":\n1}\n{"a":7}\n')
    rows, failures = in_every_form(path, JsonLines({"a": "int"}, from_source={"n": "line_number"}))
    assert rows == [{"a": 7, "n": 7}]
    assert places(failures) == [("parse", line) for line in range(2, 7)]
    assert "column 'a': \"x\" is not a whole number" in failures[2].message


def test_text_and_big_numbers_are_kept_exactly(put):
    path = put("f", "zip,n,price\n00123,9007199254740993,1.50\n,,\n NA ,,0.1\n")
    rows = drive(path, format=Csv({"zip": "str", "n": "int?", "price": "decimal"})).elements
    assert [tuple(map(str, row)) for row in rows] == [
        ("00123", "9007199254740993", "1.50"),
        (" NA ", "None", "0.10"),
    ]


def test_null_values(put):
    format_ = Csv({"a": "str", "b": "str?", "c": "int?", "d": "int"}, null_values=["", "NA"])
    rows, (failure,) = in_every_form(put("f", "a,b,c,d\nNA,NA, NA ,1\n,,,2\nx,x,1,\n"), format_)
    assert [list(row.values()) for row in rows] == [["NA", None, None, 1], ["", None, None, 2]]
    assert "column 'd': '' stands for no value" in failure.message


@pytest.mark.parametrize(
    ("format_", "text"),
    [
        (Csv({"a": "int"}), b"a,b\n1,x\n2,\xff\n3,x\n"),
        (JsonLines({"a": "int"}), b'\n{"a":1}\n{"a":2,"b":"\xff"}\n{"a":3}\n'),
    ],
)
def test_bad_bytes_outside_the_schema(put, format_, text):
    rows, failures = in_every_form(put("f", text), format_)
    assert (rows, places(failures)) == ([{"a": 1}, {"a": 3}], [("decode", 3)])
    assert len(in_every_form(put("f", text), format_, errors="replace")[0]) == 3


@pytest.mark.parametrize(
    ("odd", "options"),
    [("\ufeffa,b", {}), ('x,\ufeff"y\nz"', {}), ("x,y\rz,w", {"quotechar": None})],
)
@pytest.mark.parametrize("block", [1, None])
def test_a_record_that_arrow_would_cut_elsewhere_moves_no_other(put, odd, options, block):
    path = put("f", f"a,b\n1,2\n{odd}\n3,4\n")
    format_ = Csv({"a": "str"}, from_source={"line": "line_number"})
    rows, failures = in_every_form(path, format_, block=block, **options)
    assert rows == [{"a": "1", "line": 2}, {"a": "3", "line": 4 + odd.count("\n")}]
    assert places(failures) == [("parse", 3)]


def test_from_source(put):
    path = put("f", "id,day\n\n7,ignored\n")
    source = TextFile(path, key="k", metadata={"day": date(2026, 1, 2)})
    wanted = {"day": "metadata.day", "f": "path", "k": "key", "o": "offset"}
    rows, _ = in_every_form(source, Csv({"day": "date", "id": "int"}, from_source=wanted))
    assert rows == [{"day": date(2026, 1, 2), "id": 7, "f": path, "k": "k", "o": 8}]
    _, (failure,) = in_every_form(
        path, Csv({"day": "date", "id": "int"}, from_source=wanted), file_metadata=True
    )
    assert "the file has no metadata.day" in failure.message


def test_metadata_that_no_source_has_is_refused(put):
    format_ = Csv({"id": "int"}, from_source={"day": "metadata.day"})
    with pytest.raises(ValueError, match="pass file_metadata=True"):
        ReadFromTextStream(put("f", "id\n1\n"), format=format_)
    with pytest.raises(Exception, match="pass file_metadata=True"):
        run(
            lambda p: p | beam.Create([put("f", "id\n1\n")]) | ReadAllFromTextStream(format=format_)
        )


def test_json_with_no_schema_is_as_python_reads_it(put):
    good = '{"a": 1, "a": 123456789012345678901234567890, "b": [0.1, {"c": null}]}'
    format_ = JsonLines(from_source={"line": "line_number"})
    rows, failures = read_as("dicts", put("f", f'[1]\n{{"a": 1e999}}\n{good}'), format_)
    assert rows == [{**json.loads(good), "line": 3}]
    assert places(failures) == [("parse", 1), ("parse", 2)]


@pytest.mark.parametrize("format_", [JsonLines(), JsonLines({"a": "json"})])
def test_deep_nesting_is_refused_at_the_limit(put, format_):
    lines = [f'{{"a": {"[" * depth}{"]" * depth}}}' for depth in (99, 100, 10**5)]
    rows, failures = read_as(
        "dicts", put("f", "\n".join([*lines, f'{{"a": "{"[" * 300}"}}'])), format_
    )
    assert (len(rows), places(failures)) == (2, [("parse", 2), ("parse", 3)])
    assert all("nested more than 100 deep" in each.message for each in failures)


def test_selected_and_joined_records(put):
    path = put("f", '{\n "a": 1\n}\n{\n "a": 2\n}\n{\n "a": "x2"\n}\n')
    format_ = JsonLines({"a": "int"}, from_source={"line": "line_number"})
    rows, failures = in_every_form(path, format_, record_start=r"\{", matching="2")
    assert (rows, places(failures)) == ([{"a": 2, "line": 4}], [("parse", 7)])
    path = put("f", HEADER + ANNS + BOBS + ANNS)
    assert in_every_form(path, Csv(Order), matching="Ann") == ([ANN, ANN], [])


def test_with_no_dead_letters_a_bad_row_is_an_error(put):
    with pytest.raises(UnreadableError, match=r"f, line 3, offset 44: column 'total': '1,5'"):
        drive(put("f", HEADER + ANNS + '1,x,"1,5",2026-01-01\n'), format=Csv(Order))
