"""Each format and the writer at ten times the size, and on two workers."""

from beam_textstream import Csv, Json, JsonLines, Regex, W3c
from benchmarks import data, jobs, writing
from benchmarks.documents import ROWS_IN_200_MB
from benchmarks.records import ROWS, Order, access_log, orders


def typed_scale(bench):
    labels = []

    def add(label, job, rows, path_of, *arguments, **options):
        labels.append(label)
        for factor in (1, 10):
            path = path_of(int(rows * bench.scale) * factor)
            bench.add(f"{label}, {factor}x", job, path, *arguments, most_repeats=1, **options)

    def of(suffix, bad_every=0):
        return lambda count: orders(suffix, count, bad_every)

    for suffix, format_ in (("csv", Csv(Order)), ("jsonl", JsonLines(Order))):
        add(suffix, jobs.ours, ROWS, of(suffix), format=format_)
        half_bad = {"format": format_, "dead_letters": True}
        add(f"{suffix}, every second row bad", jobs.ours, ROWS // 5, of(suffix, 2), **half_bad)
    add("array", jobs.ours, ROWS_IN_200_MB, of("json"), format=Json(), output="dicts")
    add("access log", jobs.ours, ROWS, access_log, format=Regex.named("combined"))
    add("w3c", jobs.ours, ROWS // 2, of("w3c"), format=W3c(Order))
    add("csv to csv.gz", writing.ours, ROWS, of("csv"), ".csv.gz", format=Csv(Order))
    into_folders = ("/id={id}/part.csv.gz", writing.with_10_000_ids)
    add("10,000 folders", writing.ours, ROWS, of("csv"), *into_folders, format=Csv(Order))
    runs = bench.run()
    for label in labels:
        small, large = runs[f"{label}, 1x"], runs[f"{label}, 10x"]
        time, memory = (large[figure] / small[figure] for figure in ("seconds", "peak_mb"))
        bench.say(f"{label}, at ten times the size", f"{time:.1f}x the time, {memory:.2f}x memory")


def workers(bench):
    """One big file, on one worker process and on two."""
    count = int(10 * ROWS * bench.scale)
    gz, lines = data.text("log", 1000 * bench.scale, suffix=".gz")
    cases = {
        "CSV to rows": (orders("csv", 2 * count), 2 * count, {"format": Csv(Order)}),
        "array to rows": (orders("json", count), count, {"format": Json(Order)}),
        "gzip to dicts": (gz, lines, {"format": JsonLines(), "output": "dicts"}),
    }
    for label, (path, lines, options) in cases.items():
        for number in (1, 2):
            how = {"workers": number, "cores": 2, "lines": lines, "about": 25 / number}
            bench.add(f"{label}, {number}", jobs.ours, path, **how, **options)
    bench.add("empty pipeline", jobs.floor, 0, workers=2, cores=2)
    bench.run()
    for label in cases:
        bench.ratio(f"{label}, 2", f"{label}, 1")
