"""CSV and JSON Lines as typed records, on one core."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from beam_textstream import Csv, JsonLines
from benchmarks import jobs
from benchmarks.records import ROWS, Order, orders

_ROWS_IN_500_MB = {"csv": 5_300_000, "jsonl": 2_650_000}


def pyarrow_batches(path):
    """`pyarrow.json` reads a date only as a timestamp."""
    pa.set_cpu_count(1)
    schema = Csv(Order).arrow_schema
    if path.endswith(".csv"):
        options = pa.csv.ReadOptions(use_threads=False)
        types = pa.csv.ConvertOptions(column_types=schema, strings_can_be_null=True)
        return jobs._timed(lambda: _count(pa.csv.open_csv(path, options, None, types)))
    schema = schema.set(schema.get_field_index("day"), pa.field("day", pa.timestamp("s")))
    options = pa.json.ReadOptions(use_threads=False), pa.json.ParseOptions(explicit_schema=schema)
    return jobs._timed(lambda: _count(pa.json.open_json(path, *options)))


def _count(batches):
    return {"lines": sum(map(len, batches))}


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


def engines(bench):
    """Our whole pipeline to Arrow, against readers that have none around them."""
    peers = {"pyarrow": pyarrow_batches, "Polars": polars_table, "DuckDB": duckdb_table}
    for suffix, format_ in (("csv", Csv(Order)), ("jsonl", JsonLines(Order))):
        count = int(_ROWS_IN_500_MB[suffix] * bench.scale)
        path, how = orders(suffix, count), {"lines": count, "about": 3}
        bench.add(suffix, jobs.ours, path, format=format_, output="arrow", **how)
        for name, peer in peers.items():
            bench.add(f"{suffix}, {name}", peer, path, **how)
        bench.run()
        for name in peers:
            bench.ratio(suffix, f"{suffix}, {name}")
