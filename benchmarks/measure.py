"""Runs jobs in turn, each in its own process, and keeps the medians."""

import glob
import json
import os
import pickle
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.data import FOLDER

_CHILD = """
import json, os, pickle, re, sys
if cores := int(sys.argv[1]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
result = pickle.load(sys.stdin.buffer)()
result["peak_mb"] = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print("\\n" + json.dumps(result))
"""


def _warm(source):
    """Reads a job's local input, as a virtual machine may have dropped it from the page cache."""
    for pattern in source if isinstance(source, list) else [source]:
        for path in glob.iglob(pattern) if isinstance(pattern, str) else ():
            with open(path, "rb", buffering=0) as file:
                while file.read(2**20):
                    pass


def once(job, cores=1):
    """Runs a `partial`, pinned to some cores, or to none if `cores` is 0."""
    _warm(job.args[0])
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", _CHILD, str(cores)],
        input=pickle.dumps(job),
        env={**environment, "POLARS_MAX_THREADS": "1"},
        capture_output=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


class Bench:
    """One group of measurements, whose rows are printed and saved under its name."""

    def __init__(self, name, repeats, scale):
        self.name, self.repeats, self.scale = name, repeats, scale
        self._jobs, self._rows = {}, {}
        print(f"\n## {name}", flush=True)

    def add(self, label, job, /, *args, lines=None, cores=1, most_repeats=99, probe=None, **kwargs):
        """`lines` is what the job must report having read. `probe` adds figures after each run."""
        self._jobs[label] = (partial(job, *args, **kwargs), lines, cores, most_repeats, probe)

    def run(self):
        """Returns the median run of each job added since the last call."""
        runs = {label: [] for label in self._jobs}
        for repeat in range(self.repeats):
            for label, (job, lines, cores, most_repeats, probe) in self._jobs.items():
                if repeat < most_repeats:
                    if probe:
                        probe()
                    result = {**once(job, cores), **(probe() if probe else {})}
                    assert lines is None or result["lines"] == lines, (label, lines, result)
                    runs[label].append(result)
                    print(f"{label}: {result['seconds']:.2f} s", file=sys.stderr, flush=True)
        self._jobs = {}
        for label, results in runs.items():
            seconds = sorted(result["seconds"] for result in results)
            median = next(r for r in results if r["seconds"] == statistics.median_high(seconds))
            self._rows[label] = {**median, "best": seconds[0]}
            spread = f"{seconds[0]:.2f} to {seconds[-1]:.2f}, n={len(seconds)}"
            print(f"{label:<44}{median['seconds']:8.2f} s ({spread}) {median['peak_mb']:.0f} MB")
        (FOLDER / f"{self.name}.json").write_text(json.dumps(self._rows, indent=1))
        return self._rows

    def seconds(self, label):
        return self._rows[label]["seconds"]

    def ratio(self, label, peer, factor=1):
        """Prints how many times faster a job is than a peer that did 1/`factor` of the work."""
        ours, theirs = self._rows[label], self._rows[peer]
        medians, bests = (factor * theirs[key] / ours[key] for key in ("seconds", "best"))
        self.say(f"{label} / {peer}", f"{medians:.2f}x (best against best: {bests:.2f}x)")

    def say(self, what, figure):
        print(f"  {what}: {figure}", flush=True)
