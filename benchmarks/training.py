"""`for line in reader` with `output="text"`, against the same loop over smart_open."""

import time

from beam_textstream import LineReader
from benchmarks import data, stages
from benchmarks.stores import proxy_process, put_small
from tests.support import buckets, servers


def _counted(open_lines):
    began, count = time.perf_counter(), 0
    for lines in open_lines():
        with lines:
            for _ in lines:
                count += 1
    return {"began": began, "seconds": time.perf_counter() - began, "lines": count}


def ours(source, **options):
    return _counted(lambda: [LineReader(source, output="text", **options)])


def theirs(paths):
    import boto3
    import smart_open

    def open_lines():
        transport = {"client": boto3.client("s3")} if paths[0].startswith("s3://") else None
        for path in paths:
            yield smart_open.open(path, encoding="utf-8", transport_params=transport)

    return _counted(open_lines)


def _local(bench):
    plain, lines = data.text(megabytes=400 * bench.scale)
    gz, _ = data.text(megabytes=400 * bench.scale, suffix=".gz")
    bench.add("plain", ours, plain, lines=lines, about=0.9)
    bench.add("plain, smart_open", theirs, [plain], lines=lines, about=0.6)
    bench.add("gzip", ours, gz, lines=lines, about=1.6)
    bench.add("gzip, smart_open", theirs, [gz], lines=lines, about=3)
    bench.add("shuffled", ours, plain, shuffle=1, lines=lines, about=2)
    bench.run()
    bench.ratio("plain", "plain, smart_open")
    bench.ratio("gzip", "gzip, smart_open")
    bench.ratio("shuffled", "plain")


def _small_objects(bench, bucket):
    """smart_open is timed on one object and on a twentieth, and scaled along that line."""
    count = int(2000 * bench.scale)
    few = max(2, count // 20)
    urls = put_small(bucket, count)
    how = {"cores": 0, "probe": bucket.proxy.drain}
    labels = {"small objects": {}, "small objects, shuffled": {"shuffle": 1}}
    for label, options in labels.items():
        bench.add(label, ours, bucket.url("all/*"), lines=10 * count, **options, **how)
    bench.add("GETs alone", stages.gets_alone, urls, **how)
    bench.add("smart_open of a few", theirs, urls[:few], most_repeats=1, **how)
    bench.add("smart_open of one", theirs, urls[:1], most_repeats=1, **how)
    rows = bench.run()
    one, some = bench.seconds("smart_open of one"), bench.seconds("smart_open of a few")
    scaled = one + (some - one) * (count - 1) / (few - 1)
    for label in (*labels, "GETs alone"):
        seconds, requests = rows[label]["seconds"], rows[label]["requests"]
        figure = f"{scaled / seconds:.1f}x ({scaled:.0f} s scaled), {requests} requests"
        bench.say(f"{label} / smart_open", figure)


def training(bench):
    _local(bench)
    with buckets.s3(servers.minio, proxy_process) as bucket:
        _small_objects(bench, bucket)
