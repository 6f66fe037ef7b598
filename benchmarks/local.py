"""Local files on one core: plain text, other formats, Arrow and LineReader."""

from benchmarks import data, jobs


def core(bench):
    size = 400 * bench.scale
    plain, lines = data.text(megabytes=size)
    gz, _ = data.text(megabytes=size, suffix=".gz")
    bench.add("ReadFromText", jobs.beams, plain)
    bench.add("text", jobs.ours, plain, output="text", lines=lines)
    bench.add("floor", jobs.floor, lines)
    bench.add("drop-in", jobs.dropped_in, plain, lines=lines)
    bench.add("ReadFromTextWithFilename", jobs.beams, plain, "ReadFromTextWithFilename")
    bench.add("keyed", jobs.ours, plain, lines=lines)
    bench.add("ReadFromText, gzip", jobs.beams, gz)
    bench.add("text, gzip", jobs.ours, gz, output="text", split_compressed=False, lines=lines)
    bench.add("arrow", jobs.ours, plain, output="arrow", lines=lines)
    aside = {"most_repeats": 3}
    bench.add("arrow, no Beam", jobs.arrow_alone, plain, lines=lines, **aside)
    peers = {"Polars": jobs.polars_lines, "Daft": jobs.daft_lines, "Dask": jobs.dask_lines}
    for label, job in {**peers, "LineReader": jobs.line_reader}.items():
        bench.add(label, job, plain, lines=lines, **aside)
    bench.add("smart_open", jobs.smart_open_lines, [plain], lines=lines, **aside)
    bench.add("empty pipeline", jobs.floor, 0, **aside)
    bench.add("our graph on 1 kB", jobs.ours, data.small_files(1)[0], lines=10, **aside)
    bench.run()

    for label in ("text", "drop-in", "arrow", "floor"):
        bench.ratio(label, "ReadFromText")
    bench.ratio("text", "floor")
    bench.ratio("keyed", "ReadFromTextWithFilename")
    bench.ratio("text, gzip", "ReadFromText, gzip")
    for peer in peers:
        bench.ratio("arrow, no Beam", peer)
        bench.ratio("arrow", peer)
    bench.ratio("LineReader", "smart_open")


def formats(bench):
    """Keyed output from other kinds of text, in lines a second against plain UTF-8."""
    size = 400 * bench.scale
    plain, lines = data.text(megabytes=size)
    bench.add("ReadFromText", jobs.beams, plain)
    bench.add("UTF-8", jobs.ours, plain, lines=lines)
    others = {
        "CRLF": (data.text(megabytes=size, newline="\r\n"), {}),
        "cp1252": (data.text("latin", size, "cp1252"), {"encoding": "cp1252"}),
        "UTF-16": (data.text(megabytes=size, encoding="utf-16-le"), {"encoding": "utf-16-le"}),
        "quoted CSV": (data.text("csv", size), {"quotechar": '"'}),
    }
    for label, ((path, count), options) in others.items():
        bench.add(label, jobs.ours, path, lines=count, **options)
    bench.add("bad lines", jobs.ours, data.text("bad", size)[0], dead_letters=True)
    bench.run()
    for label, ((_, count), _) in others.items():
        for peer in ("UTF-8", "ReadFromText"):
            bench.ratio(label, peer, count / lines)
    bench.ratio("bad lines", "UTF-8")


def shapes(bench):
    """Other kinds of line, and many small files."""
    sizes = {"short": 16, "long": 400, "non-ascii": 160}
    for kind, megabytes in sizes.items():
        path, lines = data.text(kind, megabytes * bench.scale)
        bench.add(f"ReadFromText, {kind}", jobs.beams, path)
        bench.add(f"text, {kind}", jobs.ours, path, output="text", lines=lines)
        bench.add(f"keyed, {kind}", jobs.ours, path, lines=lines)
    pattern, lines = data.small_files(int(20_000 * bench.scale))
    bench.add("ReadFromText, small files", jobs.beams, pattern)
    bench.add("text, small files", jobs.ours, pattern, output="text", lines=lines)
    bench.add("keyed, small files", jobs.ours, pattern, lines=lines)
    bench.run()
    for kind in (*sizes, "small files"):
        for output in ("text", "keyed"):
            bench.ratio(f"{output}, {kind}", f"ReadFromText, {kind}")
