"""Time and memory as the input grows, and what rebalancing is worth."""

from benchmarks import data, jobs, skew


def scale(bench):
    """One run of each, as they are long."""
    inputs = {
        **{f"{mb} MB": data.text(megabytes=mb * bench.scale) for mb in (1000, 10_000)},
        **{f"{n} files": data.small_files(int(n * bench.scale)) for n in (20_000, 200_000)},
    }
    bench.add("empty pipeline", jobs.floor, 0, most_repeats=1)
    for label, (source, lines) in inputs.items():
        bench.add(label, jobs.ours, source, lines=lines, most_repeats=1)
    path, lines = inputs["10000 MB"]
    bench.add("10000 MB, arrow", jobs.last_position, path, lines=lines, most_repeats=1)
    bench.say("the last line's offset", bench.run()["10000 MB, arrow"]["offset"])
    bench.ratio("10000 MB", "1000 MB", 10)
    bench.ratio("200000 files", "20000 files", 10)


def rebalancing(bench):
    path, lines = data.text(megabytes=8)
    bench.add("fixed ranges", skew.run, path, lines, is_dynamic=False, cores=2, lines=lines)
    bench.add("dynamic splits", skew.run, path, lines, is_dynamic=True, cores=2, lines=lines)
    bench.add("split requests", skew.answer_times, path, cores=2, most_repeats=1)
    rows = bench.run()
    bench.ratio("dynamic splits", "fixed ranges")
    bench.say("splits made", rows["dynamic splits"]["splits"])
    bench.say("a split request is answered in", rows["split requests"]["answers"])
