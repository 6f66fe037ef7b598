"""A JSON array and an access log, against what a job would do for them with Beam alone."""

import json
import re
from datetime import datetime
from typing import NamedTuple

import apache_beam as beam
from apache_beam.io import fileio

from beam_textstream import Json, Regex
from benchmarks import jobs
from benchmarks.records import ROWS, access_log, orders

ROWS_IN_200_MB = 1_060_000
_COMBINED = re.compile(r'(\S+) (\S+) (\S+) \[(.*?)\] "(.*?)" (\d+) (\S+) "(.*?)" "(.*?)"')


class Request(NamedTuple):
    host: str
    ident: str
    user: str
    time: datetime
    request: str
    status: int
    size: int | None
    referer: str
    user_agent: str


def beams_array(path):
    load = beam.FlatMap(lambda file: json.load(file.open()))
    return jobs._run(lambda p: p | fileio.MatchFiles(path) | fileio.ReadMatches() | load)


def _request(line):
    *who, time, request, status, size, referer, agent = _COMBINED.fullmatch(line).groups()
    time = datetime.strptime(time, "%d/%b/%Y:%H:%M:%S %z")
    size = None if size == "-" else int(size)
    return Request(*who, time, request, int(status), size, referer, agent)


def beams_log(path):
    return jobs._run(lambda p: p | beam.io.ReadFromText(path) | beam.Map(_request))


def documents(bench):
    elements, lines = int(ROWS_IN_200_MB * bench.scale), int(ROWS * bench.scale)
    array, log = orders("json", elements), access_log(lines)
    bench.add("json.load", beams_array, array, about=4)
    bench.add("array", jobs.ours, array, format=Json(), output="dicts", lines=elements, about=3)
    bench.add("re and strptime", beams_log, log, about=8)
    for output in ("rows", "arrow"):
        how = {"format": Regex.named("combined"), "output": output, "lines": lines, "about": 2}
        bench.add(f"log to {output}", jobs.ours, log, **how)
    bench.run()
    bench.ratio("array", "json.load")
    for output in ("rows", "arrow"):
        bench.ratio(f"log to {output}", "re and strptime")
