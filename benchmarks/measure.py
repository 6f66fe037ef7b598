"""Repeats a group's jobs, and reports medians and ratios."""

import json
import statistics
import sys
from functools import partial
from typing import NamedTuple

from benchmarks.data import FOLDER
from benchmarks.processes import in_turns, once


class _Job(NamedTuple):
    work: partial
    lines: int | None = None  # What it must report having read.
    about: float | None = None  # A guess at its seconds. Jobs that have one take short turns.
    cores: int = 1
    most_repeats: int = 99
    package: str = ""  # A folder with another release to run it on.
    probe: object = dict  # Gives more figures, for the time since it was last called.


class Bench:
    """One group of measurements, whose rows are printed, and whose ratios are saved too."""

    def __init__(self, name, repeats, scale):
        self.name, self.repeats, self.scale = name, repeats, scale
        self._jobs, self._runs, self._rows, self._ratios = {}, {}, {}, {}
        print(f"\n## {name}", flush=True)

    def add(self, label, work, /, *args, **kwargs):
        """Keywords that name a field of `_Job` go there, and the rest to `work`."""
        settings = {name: kwargs.pop(name) for name in _Job._fields if name in kwargs}
        self._jobs[label] = _Job(partial(work, *args, **kwargs), **settings)

    def run(self):
        """Returns the median run of each job so far."""
        jobs, self._jobs = self._jobs, {}
        for repeat in range(self.repeats):
            due = {label: job for label, job in jobs.items() if repeat < job.most_repeats}
            for label, result in self._round(due):
                assert jobs[label].lines in (None, result.get("lines")), (label, result)
                self._runs.setdefault(label, []).append(result)
                print(f"{label}: {result['seconds']:.2f} s", file=sys.stderr, flush=True)
        for label in jobs:
            runs = sorted(self._runs[label], key=lambda result: result["seconds"])
            median = self._rows[label] = runs[len(runs) // 2]
            spread = f"{runs[0]['seconds']:.2f} to {runs[-1]['seconds']:.2f}, n={len(runs)}"
            print(f"{label:<44}{median['seconds']:8.2f} s ({spread}) {median['peak_mb']:.0f} MB")
        return self._rows

    def _round(self, jobs):
        together = {label: job for label, job in jobs.items() if job.about}
        results = in_turns(
            [(j.work, j.cores, j.package, j.about * self.scale) for j in together.values()]
        )
        yield from zip(together, results, strict=True)
        for label, job in jobs.items():
            if label not in together:
                job.probe()
                yield label, {**once(job.work, job.cores), **job.probe()}

    def seconds(self, label):
        return self._rows[label]["seconds"]

    def ratio(self, label, peer, factor=1):
        """Prints how many times faster a job is than a peer that did 1/`factor` of the work."""
        rounds = zip(self._runs[label], self._runs[peer], strict=False)
        ratios = sorted(factor * theirs["seconds"] / ours["seconds"] for ours, theirs in rounds)
        spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}, n={len(ratios)}"
        name = f"{label} / {peer}"
        self._ratios[name] = statistics.median(ratios)
        self.say(name, f"{self._ratios[name]:.2f}x ({spread})")
        (FOLDER / f"{self.name}.json").write_text(json.dumps(self._ratios, indent=1))

    def say(self, what, figure):
        print(f"  {what}: {figure}", flush=True)
