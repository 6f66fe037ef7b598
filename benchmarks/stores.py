"""Object stores behind a proxy that adds 20 ms to each request."""

import contextlib
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from benchmarks import data, jobs, stages
from tests.support import buckets, servers
from tests.support.web import Proxy

DELAY_SECONDS = 0.02


def _serve(port, pipe):
    with Proxy(port, DELAY_SECONDS) as proxy:
        pipe.send(proxy.url)
        while pipe.recv():
            pipe.send({"requests": len(proxy.requests), "bytes_sent": proxy.bytes_sent})
            proxy.reset()


@contextlib.contextmanager
def proxy_process(port):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(port, theirs), daemon=True)
    process.start()
    try:
        yield SimpleNamespace(url=ours.recv(), drain=lambda: ours.send(True) or ours.recv())
    finally:
        process.kill()


def put_small(bucket, count):
    with ThreadPoolExecutor(4) as threads:
        return list(
            threads.map(lambda n: bucket.put(f"all/{n}.txt", data.small_text(n)), range(count))
        )


def _small_objects(bench, bucket, name):
    """Peers are timed on one object and on a twentieth, and scaled along that line."""
    count = int(2000 * bench.scale)
    few = max(1, count // 20)
    urls = put_small(bucket, count)
    few_urls = [bucket.put(f"few/{n}.txt", data.small_text(n)) for n in range(few)]
    how = {"cores": 0, "probe": bucket.proxy.drain}
    peer = {**how, "most_repeats": 1}
    bench.add(f"{name}, pattern", jobs.ours, bucket.url("all/*"), lines=10 * count, **how)
    bench.add(f"{name}, ReadFromText", jobs.beams, bucket.url("few/*"), **peer)
    bench.add(f"{name}, ReadFromText of one", jobs.beams, bucket.url("few/0.tx*"), **peer)
    bench.add(f"{name}, GETs alone", stages.gets_alone, urls, **how)
    pairs = [("pattern", "ReadFromText"), ("GETs alone", "ReadFromText")]
    if name == "S3":
        bench.add("S3, paths", jobs.ours, urls, lines=10 * count, **how)
        bench.add("S3, ReadAllFromText", jobs.beams, few_urls, **peer)
        bench.add("S3, ReadAllFromText of one", jobs.beams, few_urls[:1], **peer)
        pairs.append(("paths", "ReadAllFromText"))
    rows = bench.run()
    for label, other in pairs:
        one, some = (bench.seconds(f"{name}, {other}{suffix}") for suffix in (" of one", ""))
        scaled = one + (some - one) * (count - 1) / max(few - 1, 1)
        row = rows[f"{name}, {label}"]
        figure = (
            f"{scaled / row['seconds']:.1f}x ({scaled:.0f} s scaled), {row['requests']} requests"
        )
        bench.say(f"{name}, {label} / {other}", figure)


def stores(bench):
    with buckets.s3(servers.minio, proxy_process) as bucket:
        _small_objects(bench, bucket, "S3")
    with buckets.gcs(servers.fake_gcs, proxy_process) as bucket:
        _small_objects(bench, bucket, "GCS")


def one_object(bench):
    with buckets.s3(servers.minio, proxy_process) as bucket:
        path, lines = data.text(megabytes=400 * bench.scale)
        url = bucket.put("big.txt", Path(path).read_bytes())
        how = {"cores": 0, "probe": bucket.proxy.drain, "lines": lines}
        bench.add("one object, text", jobs.ours, url, output="text", **how)
        bench.add("local, text", jobs.ours, path, output="text", **how)
        bench.add("one object, keyed", jobs.ours, url, most_repeats=1, **how)
        rows = bench.run()
        bench.ratio("one object, text", "local, text")
        for label in ("one object, text", "one object, keyed"):
            fetched = rows[label]["bytes_sent"] / Path(path).stat().st_size
            bench.say(label, f"{rows[label]['requests']} requests, {fetched:.4f}x the bytes")
