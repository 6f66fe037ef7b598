"""Random files with bad records planted, against Python's own `csv` and `json`, at any cut."""

import csv
import gzip
import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from beam_textstream import Csv, JsonLines
from tests.support.typed import OUTPUTS, read_as

SCHEMA = {
    "id": "int",
    "text": "str",
    "ratio": "float?",
    "price": "decimal?",
    "ok": "bool?",
    "day": "date?",
    "at": "timestamp?",
}
READERS = {
    "id": int,
    "text": str,
    "ratio": float,
    "price": Decimal,
    "ok": lambda value: str(value) == "True",
    "day": date.fromisoformat,
    "at": datetime.fromisoformat,
}
BAD = {
    "id": ["0x1F", 2**63, 1.5, None],
    "ratio": ["none", "1,5"],
    "price": ["1e-12", "NaN"],
    "ok": ["maybe", 2],
    "day": ["2026-02-30", "03/04/2026", "0000-01-01"],
    "at": ["2026-01-01T25:00:00Z", "2026-01-01T00:00:00.Z"],
}
PLACES = {"line": "line_number", "offset": "offset"}


def random_record(chance):
    moment = datetime(1650, 1, 1, tzinfo=UTC) + timedelta(seconds=chance.random() * 2e10)
    characters = ["a", " ", "é", "語", '"', ",", ";", "\n", "\r\n", "\\", "\0", "{", "\u2028"]
    optional = {
        "ratio": chance.random() * 10 ** chance.randint(-30, 30),
        "price": str(Decimal(chance.randint(-(10**20), 10**20)).scaleb(-chance.randint(0, 9))),
        "ok": chance.random() < 0.5,
        "day": str(moment.date()),
        "at": moment.isoformat(),
    }
    return {
        "id": chance.randint(-(2**63), 2**63 - 1) >> chance.randrange(64),
        "text": "".join(chance.choices(characters, k=chance.randrange(24))),
        **{name: None if chance.random() < 0.2 else value for name, value in optional.items()},
        "unwanted": chance.choice(characters),
    }


class CsvWriter:
    def __init__(self, chance):
        self.names = chance.sample([*SCHEMA, "unwanted"], len(SCHEMA) + 1)
        self.options = chance.choice([{}, {}, {"escapechar": "\\"}])
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        self.dialect = {"delimiter": chance.choice(",;\t|"), "quoting": quoting, **self.options}
        self.format = Csv(SCHEMA, from_source=PLACES)
        self.header = self.write({name: name.upper() for name in self.names}) + "\n"
        self.broken = ["1", self.write(random_record(chance)) + self.dialect["delimiter"] + "x"]

    def write(self, record):
        csv.writer(out := io.StringIO(), **self.dialect).writerow(map(record.get, self.names))
        return out.getvalue().removesuffix("\r\n")

    def read(self, text):
        (row,) = csv.DictReader(io.StringIO(text, newline=""), self.names, **self.dialect)
        return {name: value or (None if name != "text" else "") for name, value in row.items()}


class JsonWriter:
    header, read = "", staticmethod(json.loads)

    def __init__(self, chance):
        self.options, self.format = {}, JsonLines(SCHEMA, from_source=PLACES)
        self.write = json.JSONEncoder(ensure_ascii=chance.random() < 0.5).encode
        self.broken = ["[1]", "null", '{"id":', "1}", self.write(random_record(chance)) * 2]


def random_file(chance, writer, encoding):
    """Returns the bytes, the rows that they hold, and the place and bytes of each bad record."""
    text, rows, bad = writer.header, [], []
    for _ in range(60):
        record, fate = random_record(chance), chance.random()
        place = {"line": text.count("\n") + 1, "offset": len(text.encode(encoding))}
        if fate < 0.05:
            line = chance.choice(["", "  "])
        elif fate < 0.25:
            column = chance.choice(list(BAD))
            spoiled = writer.write({**record, column: chance.choice(BAD[column])})
            line = chance.choice(writer.broken) if fate < 0.12 else spoiled
            bad.append((*place.values(), line.encode(encoding)))
        else:
            line = writer.write(record)
            values = writer.read(line)
            row = {k: None if values[k] is None else f(values[k]) for k, f in READERS.items()}
            rows.append(row | place)
        text += line + chance.choice(["\n", "\r\n"])
    return text.encode(encoding), rows, bad


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make_writer", [CsvWriter, JsonWriter])
def test_every_form_at_any_cut(put, make_writer, seed):
    chance = random.Random(seed)
    writer, encoding = make_writer(chance), "utf-16-le" if seed == 1 else "utf-8"
    data, rows, bad = random_file(chance, writer, encoding)
    if seed % 3 == 2:
        data = b"".join(gzip.compress(data[at : at + 900]) for at in range(0, len(data), 900))
    path, messages = put("f", data), set()
    for output in OUTPUTS:
        cuts = {
            "seed": chance.random(),
            "block": chance.choice([90, 1000, None]),
            "desired_bundle_size": chance.choice([700, 3000, 10**6]),
            "split_compressed": True,
        }
        options = {"encoding": encoding, **cuts, **writer.options}
        got, failures = read_as(output, path, writer.format, **options)
        assert got == rows
        assert [(each.line_number, each.offset, each.data) for each in failures] == bad
        messages.add(tuple((each.kind, each.message) for each in failures))
    assert len(messages) == 1
