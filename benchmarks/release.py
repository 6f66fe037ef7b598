"""This checkout against earlier releases, and how soon the command starts."""

import compileall
import subprocess
import sys

from benchmarks import data, jobs, stores
from benchmarks.records import ROWS, orders
from tests.support import buckets, servers

FIRST, LAST = "74b8218", "f08134a"


def _checked_out(commit):
    folder = data.FOLDER / commit
    folder.mkdir(parents=True, exist_ok=True)
    archive = ["git", "-C", data.FOLDER.parent, "archive", commit, "beam_textstream"]
    subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(archive), check=True)
    compileall.compile_dir(folder, quiet=1)
    return str(folder)


def typed_release(bench):
    """Clean typed files, against the first release that read them."""
    folder, count, labels = _checked_out(LAST), int(4 * ROWS * bench.scale), []
    for suffix, name in (("csv", "Csv"), ("jsonl", "JsonLines")):
        for output in ("rows", "arrow"):
            labels.append(label := f"{suffix} to {output}")
            job = (jobs.orders_with, orders(suffix, count), name, output)
            bench.add(label, *job, lines=count, about=3)
            bench.add(f"{label}, released", *job, lines=count, about=3, package=folder)
    bench.run()
    for label in labels:
        bench.ratio(label, f"{label}, released")


def release(bench):
    folder = _checked_out(FIRST)
    size = 400 * bench.scale
    plain, gz = data.text(megabytes=size), data.text(megabytes=size, suffix=".gz")
    cases = {
        "text": (plain, {"output": "text"}, 5),
        "keyed": (plain, {}, 7),
        "arrow": (plain, {"output": "arrow"}, 1.4),
        "text, gzip": (gz, {"output": "text", "split_compressed": False}, 6),
        "keyed, small files": (data.small_files(int(20_000 * bench.scale)), {}, 4),
    }

    def add(label, source, **how):
        bench.add(label, jobs.ours, source, **how)
        bench.add(f"{label}, released", jobs.ours, source, package=folder, **how)

    for label, ((source, lines), options, about) in cases.items():
        add(label, source, lines=lines, about=about, **options)
    bench.run()
    for label in cases:
        bench.ratio(label, f"{label}, released")

    with buckets.s3(servers.minio, stores.proxy_process) as bucket:
        urls = stores.put_small(bucket, int(2000 * bench.scale))
        add("S3", bucket.url("all/*"), lines=10 * len(urls), cores=0, probe=bucket.proxy.drain)
        bench.run()
    bench.ratio("S3", "S3, released")


def start_up(bench):
    path = data.small_files(1)[0].replace("*", "0000000")
    bench.add("import apache_beam", command, ["-c", "import apache_beam"])
    bench.add("cat", command, ["-m", "beam_textstream", "cat", path])
    bench.run()
    bench.ratio("cat", "import apache_beam")


def command(arguments):
    def work():
        subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)

    return jobs._timed(work)
