"""CSV and JSON Lines as typed records, on one core."""

import csv
import datetime
import json
import random
from typing import NamedTuple

from beam_textstream import Csv, JsonLines
from benchmarks import data, jobs

ROWS = 500_000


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
            id=number,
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


def orders(suffix, count, bad_every=0):
    """Returns the path of a file of orders, in which each `bad_every`-th has a bad value."""
    path = data.FOLDER / f"orders-{count}-{bad_every}.{suffix}"
    if not path.exists():
        data.FOLDER.mkdir(exist_ok=True)
        with open(draft := data.FOLDER / "draft", "w", newline="") as file:
            rows = _orders(count, bad_every)
            if suffix == "csv":
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(Order._fields)
                writer.writerows(rows)
            else:
                file.writelines(json.dumps(row._asdict()) + "\n" for row in rows)
        draft.rename(path)
    return str(path)


def polars_table(path):
    import polars

    types = (polars.Int64, polars.String, polars.String, polars.Int64, polars.Float64)
    types += (polars.Boolean, polars.Date, polars.String)
    read = polars.read_csv if path.endswith(".csv") else polars.read_ndjson
    schema = dict(zip(Order._fields, types, strict=True))
    return jobs._timed(lambda: {"lines": read(path, schema=schema).height})


def duckdb_table(path):
    import duckdb

    types = ("BIGINT", "VARCHAR", "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "DATE", "VARCHAR")
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    read = database.read_csv if path.endswith(".csv") else database.read_json
    columns = dict(zip(Order._fields, types, strict=True))
    return jobs._timed(lambda: {"lines": len(read(path, columns=columns).to_arrow_table())})


def typed(bench):
    count = int(ROWS * bench.scale)
    table, lines, spoiled = orders("csv", count), orders("jsonl", count), orders("csv", count, 100)

    def ours(label, path, format_, output, about, good=count, **options):
        settings = {"format": format_, "output": output, "lines": good, "about": about}
        bench.add(label, jobs.ours, path, **settings, **options)

    bench.add("ReadFromCsv", jobs.beams, table, "ReadFromCsv", about=12)
    ours("CSV to rows", table, Csv(Order), "rows", 2)
    ours("CSV to Arrow", table, Csv(Order), "arrow", 1)
    good = count - count // 100
    ours("CSV to rows, 1% bad", spoiled, Csv(Order), "rows", 3, good, dead_letters=True)
    bench.add("ReadFromText and json.loads", jobs.beams, lines, parse=True, about=5)
    bench.add("ReadFromJson", jobs.beams, lines, "ReadFromJson", about=9)
    ours("JSON to dicts", lines, JsonLines(), "dicts", 1.5)
    ours("JSON to rows", lines, JsonLines(Order), "rows", 2.5)
    ours("JSON to Arrow", lines, JsonLines(Order), "arrow", 1.2)
    for kind, path in (("CSV", table), ("JSON", lines)):
        bench.add(f"Polars, {kind}", polars_table, path, lines=count, about=0.5)
        bench.add(f"DuckDB, {kind}", duckdb_table, path, lines=count, about=0.7)
    ours("our graph on 10 rows", orders("csv", 10), Csv(Order), "rows", 0.5, 10)
    bench.add("floor", jobs.floor, count, about=0.5)
    bench.run()

    bench.ratio("CSV to rows", "ReadFromCsv")
    bench.ratio("CSV to Arrow", "ReadFromCsv")
    bench.ratio("our graph on 10 rows", "ReadFromCsv")
    bench.ratio("JSON to dicts", "ReadFromText and json.loads")
    bench.ratio("JSON to rows", "ReadFromJson")
    bench.ratio("JSON to Arrow", "ReadFromJson")
    bench.ratio("CSV to rows", "CSV to rows, 1% bad")
    for kind in ("CSV", "JSON"):
        for peer in ("Polars", "DuckDB"):
            bench.ratio(f"{kind} to Arrow", f"{peer}, {kind}")


def typed_scale(bench):
    """Memory and time at ten times the size, for clean files and for those with no good row."""
    count, labels = int(ROWS * bench.scale), []
    for suffix, format_ in (("csv", Csv(Order)), ("jsonl", JsonLines(Order))):
        for kind, rows, bad_every in (("clean", count, 0), ("all bad", count // 10, 1)):
            labels.append(label := f"{suffix}, {kind}")
            for factor in (1, 10):
                path = orders(suffix, rows * factor, bad_every)
                options = {"format": format_, "dead_letters": bool(bad_every), "most_repeats": 1}
                lines = None if bad_every else rows * factor
                bench.add(f"{label}, {factor}x", jobs.ours, path, lines=lines, **options)
    runs = bench.run()
    for label in labels:
        small, large = runs[f"{label}, 1x"], runs[f"{label}, 10x"]
        time, memory = (large[figure] / small[figure] for figure in ("seconds", "peak_mb"))
        bench.say(f"{label}, at ten times the size", f"{time:.1f}x the time, {memory:.2f}x memory")
