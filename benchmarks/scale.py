"""Time and memory as the input grows, and what rebalancing is worth."""

from functools import partial

from benchmarks import data, huge_plans, jobs, skew


def scale(bench):
    """One run of each, as they are long. The 10 GB file is read as Arrow, to be quick."""
    add = partial(bench.add, most_repeats=1)
    for megabytes in (400, 4000):
        path, lines = data.text(megabytes=megabytes * bench.scale)
        add(f"keyed, {megabytes} MB", jobs.ours, path, lines=lines, about=megabytes / 55)
    for megabytes in (1000, 10_000):
        path, lines = data.text(megabytes=megabytes * bench.scale)
        add(f"arrow, {megabytes} MB", jobs.last_position, path, lines=lines, about=megabytes / 350)
    for count in (20_000, 200_000):
        pattern, lines = data.small_files(int(count * bench.scale))
        add(f"keyed, {count} files", jobs.ours, pattern, lines=lines, about=count / 7000)
    add("empty pipeline", jobs.floor, 0)
    bench.say("the last line's offset", bench.run()["arrow, 10000 MB"]["offset"])


def planning(bench):
    """Planning alone, against a store that makes up its objects."""
    add = partial(bench.add, most_repeats=1)
    for count in (10**6, 10**7):
        add(f"{count} names", huge_plans.many_names, int(count * bench.scale), about=count / 50_000)
    for terabytes in (1, 10):
        size = int(terabytes * 10**12 * bench.scale)
        add(f"one object of {terabytes} TB", huge_plans.one_object, size, about=terabytes / 2)
    for label, row in bench.run().items():
        bench.say(label, f"{row['tasks']} tasks, the largest of {row['largest']} bytes")


def rebalancing(bench):
    path, lines = data.text(megabytes=8)
    bench.add("fixed ranges", skew.run, path, lines, is_dynamic=False, cores=2, lines=lines)
    bench.add("dynamic splits", skew.run, path, lines, is_dynamic=True, cores=2, lines=lines)
    bench.add("split requests", skew.answer_times, path, cores=2, most_repeats=1)
    rows = bench.run()
    bench.ratio("dynamic splits", "fixed ranges")
    bench.say("splits made", rows["dynamic splits"]["splits"])
    bench.say("a split request is answered in", rows["split requests"]["answers"])
