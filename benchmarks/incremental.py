"""What a run under a bookmark costs when little is new, and how soon a follower sees a line."""

import random
import shutil
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from beam_textstream import Bookmark, LineReader
from benchmarks import data, jobs
from tests.support import buckets, servers

_INTERVAL = 0.1


def incremental(bench):
    _appended(bench)
    _unchanged_objects(bench)
    _many_known_files(bench)
    bench.say("from a write to its line, in intervals", _delays())


def _committed(source, folder):
    """Reads all of a source, so that the job which is measured finds it known."""
    bookmark = Bookmark(folder)
    with LineReader(source, bookmark=bookmark, output="arrow", settle=0) as reader:
        lines = sum(map(len, reader))
    bookmark.commit()
    return lines


def _appended(bench):
    with tempfile.TemporaryDirectory(dir=data.FOLDER) as folder:
        original, _ = data.text(megabytes=2000 * bench.scale)
        path = shutil.copy(original, f"{folder}/log")
        _committed(path, f"{folder}/state")
        with open(path, "ab") as file:
            file.write((b"x" * 99 + b"\n") * 10_000)
        bench.add("1 MB appended", jobs.ours, path, bookmark=f"{folder}/state", lines=10_000)
        bench.say("bytes read", bench.run()["1 MB appended"]["bytes_stored"])


def _unchanged_objects(bench):
    count = int(20_000 * bench.scale)
    with buckets.s3(servers.minio) as bucket:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: bucket.put(f"logs/f{n}", f"{n}\n"), range(count)))
        assert _committed(bucket.url("logs/*"), bucket.url("state")) == count

        def requests():
            paths = [request.path.replace("%2F", "/") for request in bucket.proxy.requests]
            bucket.proxy.reset()
            return {"requests": len(paths), "for objects": sum("/logs/f" in path for path in paths)}

        how = {"bookmark": bucket.url("state"), "cores": 0, "probe": requests, "most_repeats": 1}
        bench.add(label := f"{count} unchanged objects", jobs.ours, bucket.url("logs/*"), **how)
        row = bench.run()[label]
        assert "lines" not in row
        bench.say("requests", f"{row['requests']}, of which for objects: {row['for objects']}")


def _many_known_files(bench):
    counts = [int(count * bench.scale) for count in (20_000, 200_000)]
    with tempfile.TemporaryDirectory() as folder:
        for count in counts:
            source, lines = data.small_files(count)
            state = f"{folder}/{count}"
            assert _committed(source, state) == lines
            bench.add(f"{count} known files", jobs.ours, source, bookmark=state, about=count / 8000)
        bench.run()
    bench.ratio(*(f"{count} known files" for count in counts))


def _delays(count=60):
    with tempfile.TemporaryDirectory() as folder:

        def write():
            chance = random.Random(0)
            for _ in range(count):
                time.sleep(chance.uniform(0, 3 * _INTERVAL))
                with Path(folder, "log").open("a") as file:
                    print(time.monotonic(), file=file)

        threading.Thread(target=write).start()
        with LineReader(folder, follow=_INTERVAL, output="text") as reader:
            written = (float(next(reader)) for _ in range(count))
            delays = [(time.monotonic() - at) / _INTERVAL for at in written]
    return f"median {statistics.median(delays):.2f}, at most {max(delays):.2f}, n={count}"
