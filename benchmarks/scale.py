"""Time and memory as the input grows, and what rebalancing is worth."""

from functools import partial

from benchmarks import data, huge_plans, jobs, skew


def scale(bench):
    """The 10 GB file is read as Arrow, to be quick.

    Each job runs once in turns, for its time, and once alone, for its memory: a process that
    stands still for long may lose idle pages, which hides growth.
    """

    def add(label, job, made, about):
        source, lines = made
        bench.add(label, job, source, lines=lines, most_repeats=1, about=about)
        bench.add(f"{label}, alone", job, source, lines=lines, most_repeats=1)

    for size in (400, 4000):
        add(f"keyed, {size} MB", jobs.ours, data.text("plain", size * bench.scale), size / 55)
    for size in (1000, 10_000):
        made = data.text("plain", size * bench.scale)
        add(f"arrow, {size} MB", jobs.last_position, made, size / 350)
    for count in (20_000, 200_000):
        made = data.small_files(int(count * bench.scale))
        add(f"keyed, {count} files", jobs.ours, made, count / 7000)
    bench.add("empty pipeline", jobs.floor, 0, most_repeats=1)
    bench.say("the last line's offset", bench.run()["arrow, 10000 MB"]["offset"])


def planning(bench):
    """Planning alone, against a store that makes up its objects."""
    add = partial(bench.add, most_repeats=1)
    for count in (10**5, 10**6):
        add(f"{count} names", huge_plans.many_names, int(count * bench.scale), about=count / 70_000)
    for terabytes in (1, 10):
        size = int(terabytes * 10**12 * bench.scale)
        add(f"one object of {terabytes} TB", huge_plans.one_object, size, about=terabytes / 2)
    for label, row in bench.run().items():
        bench.say(label, f"{row['tasks']} tasks, the largest of {row['largest']} bytes")
    bench.ratio(f"{10**5} names", f"{10**6} names")


def rebalancing(bench):
    path, lines = data.text(megabytes=8)
    bench.add("fixed ranges", skew.run, path, lines, is_dynamic=False, cores=2, lines=lines)
    bench.add("dynamic splits", skew.run, path, lines, is_dynamic=True, cores=2, lines=lines)
    bench.add("split requests", skew.answer_times, path, cores=2, most_repeats=1)
    rows = bench.run()
    bench.ratio("dynamic splits", "fixed ranges")
    bench.say("splits made", rows["dynamic splits"]["splits"])
    bench.say("a split request is answered in", rows["split requests"]["answers"])
