"""Typed records: the inputs that trip readers up, in every form of output."""

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

from beam_textstream import Csv, JsonLines
from tests.support.typed import in_every_form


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


def test_json_lines_that_are_not_one_object(put):
    path = put("f", '\n{"a":1}{"a":2}\n[1]\n{"a":"1"}\n{"a":\n1}\n{"a":7}\n')
    rows, failures = in_every_form(path, JsonLines({"a": "int"}, from_source={"n": "line_number"}))
    assert rows == [{"a": 7, "n": 7}]
    assert places(failures) == [("parse", line) for line in range(2, 7)]
    assert "column 'a': \"1\" does not fit" in failures[2].message
