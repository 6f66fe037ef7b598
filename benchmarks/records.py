"""Generated records: orders in every format, and an access log."""

import csv
import datetime
import functools
import io
import json
import random
from typing import NamedTuple

from benchmarks import data

ROWS = 500_000
_UNIQUE_ROWS = 50_000  # Repeated to fill a file.


class Order(NamedTuple):
    id: int
    customer: str
    country: str
    quantity: int
    total: float
    paid: bool
    day: datetime.date
    note: str | None


def _orders(count, bad_every):
    chance, first_day = random.Random(0), datetime.date(2026, 1, 1)
    words = [
        "".join(chance.choices("abcdefghijklmnop", k=chance.randint(3, 9))) for _ in range(999)
    ]
    for number in range(1, count + 1):
        note = chance.choices([" ", ", ", None], [8, 1, 1])[0]
        order = Order(
            id=chance.randrange(10**7),
            customer=" ".join(chance.choices(words, k=2)),
            country=chance.choice(["DE", "FR", "JP", "US"]),
            quantity=chance.randrange(1, 200),
            total=chance.randrange(10**6) / 100,
            paid=chance.random() < 0.9,
            day=str(first_day + datetime.timedelta(chance.randrange(365))),
            note=note and note.join(chance.choices(words, k=8)),
        )
        if bad_every and number % bad_every == 0:
            column = chance.choice(["quantity", "total", "day"])
            order = order._replace(**{column: f"about {number}"})
        yield order


def _separated(row, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="").writerow(row)
    return text.getvalue()


def _as_json(row):
    return json.dumps(row._asdict())


def _as_w3c(row):
    return _separated(["-" if value is None else value for value in row], " ")


# How a row is spelt, and what comes before, between and after the rows.
_SPELLINGS = {
    "csv": (_separated, _separated(Order._fields) + "\n", "\n", "\n"),
    "jsonl": (_as_json, "", "\n", "\n"),
    "json": (_as_json, "[", ",", "]"),
    "w3c": (_as_w3c, f"#Fields: {' '.join(Order._fields)}\n", "\n", "\n"),
}


def orders(suffix, count, bad_every=0):
    """Returns the path of a file of orders, in which each `bad_every`-th has a bad value."""
    spell, *around = _SPELLINGS[suffix]
    records = map(spell, _orders(min(count, _UNIQUE_ROWS), bad_every))
    write = functools.partial(_fill, records, count, *around)
    return data.kept(f"orders-{count}-{bad_every}.{suffix}", write)


def access_log(count):
    records = _requests(min(count, _UNIQUE_ROWS))
    return data.kept(
        f"access-{count}.log", functools.partial(_fill, records, count, "", "\n", "\n")
    )


def _fill(records, count, head, between, tail, file):
    unique = list(records)
    repeats, rest = divmod(count, len(unique))
    stretches = [between.join(unique).encode()] * repeats
    stretches += [between.join(unique[:rest]).encode()] * bool(rest)
    file.write(head.encode())
    for number, stretch in enumerate(stretches):
        file.writelines([between.encode() * bool(number), stretch])
    file.write(tail.encode())


def _requests(count):
    chance, when = random.Random(0), datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    agents = [f"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/{n}.0" for n in range(40)]
    for _ in range(count):
        when += datetime.timedelta(milliseconds=chance.randrange(400))
        status = chance.choices([200, 304, 404, 500], [85, 10, 4, 1])[0]
        yield (
            f"192.0.2.{chance.randrange(256)} - - [{when:%d/%b/%Y:%H:%M:%S %z}] "
            f'"GET /items/{chance.randrange(10**5)} HTTP/1.1" {status} '
            f"{'-' if status == 304 else chance.randrange(10**5)} "
            f'"https://example.com/{chance.randrange(100)}" "{chance.choice(agents)}"'
        )
