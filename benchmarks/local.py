"""Local files on one core: plain text, other formats and Arrow."""

from functools import partial

from benchmarks import data, jobs, stages


def core(bench):
    size = 400 * bench.scale
    plain, lines = data.text(megabytes=size)
    gz, _ = data.text(megabytes=size, suffix=".gz")
    bench.add("ReadFromText", jobs.beams, plain, about=28)
    bench.add("text", jobs.ours, plain, output="text", lines=lines, about=5)
    bench.add("floor", jobs.floor, lines, about=4)
    bench.add("drop-in", jobs.dropped_in, plain, lines=lines, about=5)
    bench.add("ReadFromTextWithFilename", jobs.beams, plain, "ReadFromTextWithFilename", about=30)
    bench.add("keyed", jobs.ours, plain, lines=lines, about=7)
    bench.add("ReadFromText, gzip", jobs.beams, gz, about=32)
    one_pass = {"output": "text", "split_compressed": False}
    bench.add("text, gzip", jobs.ours, gz, **one_pass, lines=lines, about=6)
    bench.add("arrow", jobs.ours, plain, output="arrow", lines=lines, about=1.4)
    bench.run()

    for label in ("text", "drop-in", "arrow", "floor"):
        bench.ratio(label, "ReadFromText")
    bench.ratio("keyed", "ReadFromTextWithFilename")
    bench.ratio("text, gzip", "ReadFromText, gzip")


def peers(bench):
    """Readers that have no Beam around them, and what our graph costs with nothing to read."""
    plain, lines = data.text(megabytes=400 * bench.scale)
    bench.add("arrow, no Beam", stages.arrow_alone, plain, about=0.6, lines=lines)
    others = {"Polars": jobs.polars_lines, "Daft": jobs.daft_lines, "Dask": jobs.dask_lines}
    for label, job in others.items():
        bench.add(label, job, plain, about=3, lines=lines)
    bench.add("empty pipeline", jobs.floor, 0)
    bench.add("our graph on 1 kB", jobs.ours, data.small_files(1)[0], lines=10)
    bench.run()
    for label in others:
        bench.ratio("arrow, no Beam", label)


def formats(bench):
    """Keyed output from other kinds of text, in lines a second against plain UTF-8."""
    size = 400 * bench.scale
    plain, lines = data.text(megabytes=size)
    bench.add("ReadFromText", jobs.beams, plain, about=28)
    bench.add("UTF-8", jobs.ours, plain, lines=lines, about=7)
    others = {
        "CRLF": (data.text(megabytes=size, newline="\r\n"), {}),
        "cp1252": (data.text("latin", size, "cp1252"), {"encoding": "cp1252"}),
        "UTF-16": (data.text(megabytes=size, encoding="utf-16-le"), {"encoding": "utf-16-le"}),
        "quoted CSV": (data.text("csv", size), {"quotechar": '"'}),
    }
    for label, ((path, count), options) in others.items():
        bench.add(label, jobs.ours, path, lines=count, about=9, **options)
    bench.add("bad lines", jobs.ours, data.text("bad", size)[0], dead_letters=True, about=8)
    bench.run()
    for label, ((_, count), _) in others.items():
        for peer in ("UTF-8", "ReadFromText"):
            bench.ratio(label, peer, count / lines)
    bench.ratio("bad lines", "UTF-8")


def shapes(bench):
    """Other kinds of line, and many small files."""
    inputs = {
        "short": (data.text("short", 16 * bench.scale), 10, 2.5),
        "long": (data.text("long", 400 * bench.scale), 1.5, 1.2),
        "non-ascii": (data.text("non-ascii", 160 * bench.scale), 13, 3),
        "small files": (data.small_files(int(20_000 * bench.scale)), 19, 3),
    }
    for kind, ((source, lines), theirs, ours) in inputs.items():
        bench.add(f"ReadFromText, {kind}", jobs.beams, source, about=theirs)
        named = f"ReadFromTextWithFilename, {kind}"
        bench.add(named, jobs.beams, source, "ReadFromTextWithFilename", about=theirs)
        for output in ("text", "keyed"):
            bench.add(
                f"{output}, {kind}", jobs.ours, source, output=output, lines=lines, about=ours
            )
    bench.run()
    for kind in inputs:
        bench.ratio(f"text, {kind}", f"ReadFromText, {kind}")
        bench.ratio(f"keyed, {kind}", f"ReadFromTextWithFilename, {kind}")


def tiny(bench):
    """Thirty jobs of one small file, in a warm process."""
    path = data.small_files(1)[0].replace("*", "0000000")
    ours = {
        "text": partial(jobs.ours, path, output="text"),
        "keyed": partial(jobs.ours, path),
        "drop-in": partial(jobs.dropped_in, path),
    }
    bench.add("ReadFromText", jobs.repeated, path, partial(jobs.beams, path), about=4)
    for label, job in ours.items():
        bench.add(label, jobs.repeated, path, job, lines=300, about=6)
    bench.run()
    for label in ours:
        bench.ratio(label, "ReadFromText")
