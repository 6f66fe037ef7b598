"""Logs on one core: a rare literal, and records with stack traces."""

import datetime
import itertools
import random
import subprocess

import apache_beam as beam

from benchmarks import data, jobs

_LITERAL = "OutOfMemoryError"
_RECORD_START = r"\d{4}-\d\d-\d\d "
_STRETCH_EVENTS = 50_000  # Repeated to fill a file.


def logs(bench):
    size = 400 * bench.scale
    rare, _, found = _log("rare", size, _with_rare_literal)
    bench.add("ReadFromText and Filter", beams_filtered, rare, about=30)
    bench.add("matching", jobs.ours, rare, matching=_LITERAL, lines=found, about=1)
    bench.add("grep -nb", grep, rare, lines=found, about=0.4)
    java, events, _ = _log("java", size, _with_stack_trace)
    bench.add("ReadFromText, Java log", jobs.beams, java, about=30)
    bench.add("record_start", jobs.ours, java, record_start=_RECORD_START, lines=events, about=6)
    bench.run()
    bench.ratio("matching", "ReadFromText and Filter")
    bench.ratio("grep -nb", "ReadFromText and Filter")
    bench.ratio("matching", "grep -nb")
    bench.ratio("record_start", "ReadFromText, Java log")


def beams_filtered(path):
    holds_literal = beam.Filter(lambda line: _LITERAL in line)
    return jobs._run(lambda p: p | beam.io.ReadFromText(path) | "Match" >> holds_literal)


def grep(path):
    def work():
        found = subprocess.run(["grep", "-nb", _LITERAL, path], capture_output=True, check=True)
        return {"lines": found.stdout.count(b"\n")}

    return jobs._timed(work)


def _with_rare_literal(line, number, chance):
    """One line in 1,000 has the literal."""
    return f"{line} {_LITERAL}" if number % 1000 == 0 else line


def _with_stack_trace(line, number, chance):
    """One event in 20 has a trace of 10 to 40 frames, which makes over half of all the lines."""
    if number % 20:
        return line
    frames = (
        f"\tat com.example.shop.orders.Step{step}.apply(Step{step}.java:{chance.randrange(900)})"
        for step in range(chance.randint(10, 40))
    )
    return "\n".join([line, "java.lang.IllegalStateException: the cart is closed", *frames])


def _log(name, megabytes, event_of):
    """Returns a file's path, its number of events, and how many of them have the literal."""
    chance = random.Random(0)
    lines = itertools.islice(_lines(chance), _STRETCH_EVENTS)
    stretch = "".join(f"{event_of(line, n, chance)}\n" for n, line in enumerate(lines, 1))
    repeats = max(1, round(megabytes * data.MB / len(stretch)))
    path = data.kept(f"{name}-{repeats}.log", lambda f: f.writelines([stretch.encode()] * repeats))
    return path, _STRETCH_EVENTS * repeats, stretch.count(_LITERAL) * repeats


def _lines(chance):
    when = datetime.datetime(2026, 1, 1)
    while True:
        when += datetime.timedelta(milliseconds=chance.randrange(40))
        level = chance.choices(["INFO", "DEBUG", "WARN"], [70, 25, 5])[0]
        yield (
            f"{when.isoformat(' ', 'milliseconds')} {level:5} [http-{chance.randrange(16)}] "
            f"shop.OrderService - order {chance.getrandbits(24)} took {chance.randrange(900)} ms"
        )
